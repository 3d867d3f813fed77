package e2b

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/text"
)

const (
	maxFrame  = 4 << 20
	maxOutput = 64 << 20
)

type startRequest struct {
	Process struct {
		Cmd  string   `json:"cmd"`
		Args []string `json:"args"`
	} `json:"process"`
	// Stdin must be sent: left out, it means a pipe that stays open.
	Stdin bool `json:"stdin"`
}

// frame is one message of a process's stream, or the stream's closing frame.
type frame struct {
	Event struct {
		Data struct{ Stdout, Stderr []byte }
		// ExitCode is absent for 0, and -1 for death by a signal.
		End *struct{ ExitCode int }
	}
	Error *struct{ Code, Message string }
}

func (s *sandbox) Run(ctx context.Context, script string) (agent.ScriptResult, error) {
	var start startRequest
	start.Process.Cmd, start.Process.Args = "/bin/sh", []string{"-c", script}
	message, err := json.Marshal(start)
	if err != nil {
		return agent.ScriptResult{}, err
	}
	body := append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...)
	// No Connect-Timeout-Ms: envd would make it a kill timer, and leave a script half done.
	header := http.Header{
		"Content-Type":             {"application/connect+json"},
		"Connect-Protocol-Version": {"1"},
		"Keepalive-Ping-Interval":  {"30"},
	}
	resp, err := s.send(ctx, http.MethodPost, "/process.Process/Start", header, bytes.NewReader(body))
	if err != nil {
		return agent.ScriptResult{}, fmt.Errorf("e2b: run a script: %w", err)
	}
	defer resp.Body.Close()
	result, err := collect(resp.Body)
	if err != nil {
		return agent.ScriptResult{}, fmt.Errorf("e2b: run a script: %w", s.explain(ctx, err))
	}
	return result, nil
}

func collect(stream io.Reader) (result agent.ScriptResult, err error) {
	for len(result.Stdout)+len(result.Stderr) <= maxOutput {
		next, err := readFrame(stream)
		switch {
		case err != nil:
			return result, fmt.Errorf("the stream was cut: %w", err)
		case next.Error != nil:
			return result, errors.New(text.Line(next.Error.Code+": "+next.Error.Message, 300))
		case next.Event.End != nil:
			result.ExitStatus = next.Event.End.ExitCode
			// Reading on to the end lets the connection be used again.
			_, _ = io.CopyN(io.Discard, stream, maxFrame)
			return result, nil
		}
		result.Stdout = append(result.Stdout, next.Event.Data.Stdout...)
		result.Stderr = append(result.Stderr, next.Event.Data.Stderr...)
	}
	return result, fmt.Errorf("it printed more than %d MiB", maxOutput>>20)
}

func readFrame(stream io.Reader) (next frame, err error) {
	var prefix struct {
		Flags byte
		Size  uint32
	}
	if err := binary.Read(stream, binary.BigEndian, &prefix); err != nil {
		return next, err
	}
	if prefix.Size > maxFrame {
		return next, fmt.Errorf("a frame of %d bytes is over the limit of %d", prefix.Size, maxFrame)
	}
	message := make([]byte, prefix.Size)
	if _, err := io.ReadFull(stream, message); err != nil {
		return next, err
	}
	err = json.Unmarshal(message, &next)
	return next, err
}
