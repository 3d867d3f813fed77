package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"go.uber.org/zap"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/tools"
)

var (
	longName = strings.Repeat("x", 70)
	acme     = agent.Scope{Tenant: "a", Session: "1"}
)

// TestMain lets the test binary stand in for a server, and for a worker that owns one.
func TestMain(m *testing.M) {
	switch ctx := context.Background(); os.Getenv("FIXTURE") {
	case "server":
		_ = fixture(os.Getenv("LEDGER")).Run(ctx, &sdk.StdioTransport{})
	case "quirky":
		serveQuirky(os.Getenv("QUIRK"), os.Getenv("LEDGER"))
	case "worker":
		pool, _ := NewPool(map[string]Server{"s": {Command: os.Args[0], Env: map[string]string{"FIXTURE": "server", "LEDGER": os.Getenv("LEDGER")}}}, nil, zap.NewNop())
		result, err := use(ctx, pool, acme, "mcp__s__spawn", `{}`, nil)
		fmt.Println(result.Text, err)
		time.Sleep(time.Minute)
	default:
		m.Run()
	}
}

func say(s string) *sdk.CallToolResult {
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: s}}}
}

// fixture is a server that adds a line to the ledger for each call.
func fixture(ledger string) *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "fixture"}, &sdk.ServerOptions{PageSize: 4})
	add := func(name string, hints *sdk.ToolAnnotations, handle sdk.ToolHandler) {
		server.AddTool(&sdk.Tool{Name: name, Annotations: hints, InputSchema: json.RawMessage(`{"type":"object"}`)},
			func(ctx context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
				file, err := os.OpenFile(ledger, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
				if err != nil {
					return nil, err
				}
				if _, err := fmt.Fprintln(file, name); errors.Join(err, file.Close()) != nil {
					return nil, errors.New("cannot write the ledger")
				}
				return handle(ctx, req)
			})
	}
	fixed := func(result *sdk.CallToolResult, err error) sdk.ToolHandler {
		return func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) { return result, err }
	}
	for _, name := range []string{"a.b", "a_b", longName} {
		add(name, nil, fixed(say(name), nil))
	}
	add("pid", &sdk.ToolAnnotations{ReadOnlyHint: true}, fixed(say(strconv.Itoa(os.Getpid())), nil))
	add("env", &sdk.ToolAnnotations{IdempotentHint: true}, fixed(say(strings.Join(os.Environ(), "\n")), nil))
	add("error", nil, fixed(&sdk.CallToolResult{IsError: true, Content: say("no such order").Content}, nil))
	add("invalid", nil, fixed(nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "bad"}))
	add("unfound", nil, fixed(nil, &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "what"}))
	add("internal", nil, fixed(nil, &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: "oops"}))
	add("busy", nil, fixed(&sdk.CallToolResult{InputRequests: sdk.InputRequestMap{}}, nil))
	add("image", nil, fixed(&sdk.CallToolResult{Content: []sdk.Content{&sdk.ImageContent{MIMEType: "image/png", Data: []byte("pixels")}}}, nil))
	add("die", nil, func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) { os.Exit(1); return nil, nil })
	add("hang", nil, func(ctx context.Context, _ *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	})
	add("spawn", nil, func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		// The child holds a FIFO open for as long as it lives.
		return say("started"), exec.Command("sh", "-c", `exec sleep 60 >"$0"`, ledger+".fifo").Start()
	})
	add("ask", nil, func(_ context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		if answer, ok := req.Params.InputResponses["seats"].(*sdk.ElicitResult); ok {
			return say(fmt.Sprint(req.Params.RequestState, " ", answer.Action, " ", answer.Content["seats"])), nil
		}
		return &sdk.CallToolResult{RequestState: "booking", InputRequests: sdk.InputRequestMap{"seats": &sdk.ElicitParams{
			Message:         "How many seats?",
			RequestedSchema: json.RawMessage(`{"type":"object","properties":{"seats":{"type":"integer"}}}`),
		}}}, nil
	})
	return server
}

type ledger string

func newLedger(t *testing.T) ledger { return ledger(filepath.Join(t.TempDir(), "ledger")) }

func (l ledger) count(tool string) int {
	content, _ := os.ReadFile(string(l))
	return strings.Count(string(content), tool+"\n")
}

func (l ledger) stdio() Server {
	return Server{Command: os.Args[0], Env: map[string]string{"FIXTURE": "server", "LEDGER": string(l), "GORACE": "atexit_sleep_ms=0"}}
}

// handler keeps sessions, and so speaks a protocol older than 2026-07-28.
func (l ledger) handler() http.Handler {
	server := fixture(string(l))
	return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil)
}

func serve(t *testing.T, handler http.Handler) Server {
	web := httptest.NewServer(handler)
	t.Cleanup(web.Close)
	return Server{URL: web.URL}
}

func newPool(t *testing.T, server Server) *Pool {
	t.Helper()
	pool, err := NewPool(map[string]Server{"s": server}, nil, zap.NewNop())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(pool.Close)
	return pool
}

// listAll returns the tools of the servers, and what is wrong with any of them.
func listAll(t *testing.T, pool *Pool) ([]tools.Tool, error) {
	listing, err := pool.List(t.Context(), acme, Need{})
	return listing.Tools, errors.Join(err, errors.Join(listing.Missing...))
}

func prepare(ctx context.Context, pool *Pool, scope agent.Scope, name, arguments string, reply *tools.Reply) (tools.Action, error) {
	tool, ok, err := pool.Tool(ctx, scope, name)
	if !ok {
		return tools.Action{}, errors.Join(errors.New("no such tool"), err)
	}
	return tool.Prepare(ctx, tools.Call{
		Arguments: json.RawMessage(arguments), Reply: reply,
		SaveArtifact: func(_ context.Context, content []byte) (string, error) { return fmt.Sprintf("%.6q", content), nil },
		SaveMedia:    saveMedia,
	})
}

func use(ctx context.Context, pool *Pool, scope agent.Scope, name, arguments string, reply *tools.Reply) (tools.Result, error) {
	action, err := prepare(ctx, pool, scope, name, arguments, reply)
	if err != nil {
		return tools.Result{}, errors.Join(agent.ErrRejected, err)
	}
	return action.Do(ctx)
}

func mustUse(t *testing.T, pool *Pool, scope agent.Scope, name string, reply *tools.Reply) tools.Result {
	t.Helper()
	result, err := use(t.Context(), pool, scope, name, `{}`, reply)
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return result
}

func outcome(result tools.Result, err error) string {
	switch {
	case errors.Is(err, agent.ErrRejected):
		return "rejected"
	case errors.Is(err, agent.ErrFailed), err == nil && result.Failed:
		return "failed"
	case err != nil:
		return "unknown"
	}
	return "succeeded"
}

func answer(t *testing.T, asked tools.Result, text string) *tools.Reply {
	t.Helper()
	if asked.Question == nil {
		t.Fatalf("no question in %+v", asked)
	}
	return &tools.Reply{Question: *asked.Question, Answer: text}
}
