package e2b

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"connectrpc.com/connect"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/text"
)

const (
	startRoute = "/process.Process/Start"
	maxFrame   = 4 << 20
	maxOutput  = 64 << 20
)

type startRequest struct {
	Process command `json:"process"`
	// Stdin must be sent: left out, it means a pipe that stays open.
	Stdin bool `json:"stdin"`
}

type command struct {
	Cmd  string   `json:"cmd"`
	Args []string `json:"args"`
}

// startResponse is one message of a process's stream.
type startResponse struct {
	Event struct {
		Data struct{ Stdout, Stderr []byte }
		// ExitCode is absent for 0, and -1 for death by a signal.
		End *struct{ ExitCode int }
	}
}

func (s *sandbox) Run(ctx context.Context, script string) (agent.ScriptResult, error) {
	result, err := s.run(ctx, script)
	if err != nil {
		return agent.ScriptResult{}, fmt.Errorf("e2b: run a script: %w", err)
	}
	return result, nil
}

func (s *sandbox) run(ctx context.Context, script string) (agent.ScriptResult, error) {
	access, err := s.loadAccess(ctx)
	if err != nil {
		return agent.ScriptResult{}, err
	}
	sender := &startSender{sandbox: s, access: access}
	client := connect.NewClient[startRequest, startResponse](sender, s.baseURL(access)+startRoute,
		connect.WithCodec(jsonCodec{}),
		connect.WithReadMaxBytes(maxFrame),
		connect.WithAcceptCompression("gzip", nil, nil), // The nils withdraw the library's offer of it.
	)
	request := connect.NewRequest(&startRequest{Process: command{Cmd: "/bin/sh", Args: []string{"-c", script}}})
	request.Header().Set("Keepalive-Ping-Interval", "30")

	result, err := collect(ctx, client, request)
	switch {
	case sender.failure != nil:
		return agent.ScriptResult{}, sender.failure
	case err != nil:
		return agent.ScriptResult{}, s.explain(ctx, err)
	}
	return result, nil
}

// collect takes only the process's end for a result. A stream that closes without one, however
// cleanly, says nothing of the script.
func collect(ctx context.Context, client *connect.Client[startRequest, startResponse], request *connect.Request[startRequest]) (agent.ScriptResult, error) {
	var result agent.ScriptResult
	stream, err := client.CallServerStream(ctx, request)
	if err != nil {
		return result, err
	}
	defer func() { _ = stream.Close() }()
	for stream.Receive() {
		event := stream.Msg().Event
		if event.End != nil {
			result.ExitStatus = event.End.ExitCode
			stream.Receive() // Reading the closing frame lets the connection be used again.
			return result, nil
		}
		result.Stdout = append(result.Stdout, event.Data.Stdout...)
		result.Stderr = append(result.Stderr, event.Data.Stderr...)
		if len(result.Stdout)+len(result.Stderr) > maxOutput {
			return result, fmt.Errorf("it printed more than %d MiB", maxOutput>>20)
		}
	}
	err = stream.Err()
	switch {
	case err == nil:
		return result, errors.New("the stream was cut: it closed before the script had ended")
	case connect.IsWireError(err):
		return result, errors.New(text.Line(err.Error(), 300))
	}
	return result, fmt.Errorf("the stream was cut: %w", err)
}

// startSender is the Connect library's HTTP client for one call.
type startSender struct {
	sandbox *sandbox
	access  *record
	// failure is why no stream came. The library would reword it, and lose what it proves.
	failure error
}

// Do implements [connect.HTTPClient].
func (s *startSender) Do(req *http.Request) (*http.Response, error) {
	// The library passes on the context's deadline. envd would make it a kill timer, and leave a
	// script half done.
	req.Header.Del("Connect-Timeout-Ms")
	resp, err := s.sandbox.do(req, s.access)
	s.failure = err
	return resp, err
}

// jsonCodec lets plain structs stand for envd's protobuf messages.
type jsonCodec struct{}

func (jsonCodec) Name() string                             { return "json" }
func (jsonCodec) Marshal(message any) ([]byte, error)      { return json.Marshal(message) }
func (jsonCodec) Unmarshal(data []byte, message any) error { return json.Unmarshal(data, message) }
