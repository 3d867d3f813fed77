package mcp

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/reckon/reckon/agent"
)

// serveQuirky is a stdio server of an older protocol, with one tool and one bad habit.
func serveQuirky(quirk, ledger string) {
	if quirk == "banner" {
		fmt.Println("listening on stdio")
	}
	greeted := false
	jammed := false
	asked := map[string]int{}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var request struct {
			ID     json.RawMessage
			Method string
		}
		if json.Unmarshal(lines.Bytes(), &request) != nil || jammed {
			continue
		}
		if request.ID == nil {
			if quirk == "answers notifications" {
				fmt.Println(`{"jsonrpc":"2.0","id":null,"error":{"code":-32601,"message":"no such method"}}`)
			}
			continue
		}
		asked[request.Method]++
		reply := func(body string) {
			message := fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,%s}`, request.ID, body)
			if quirk == "indents" {
				message, _ = json.MarshalIndent(json.RawMessage(message), "", "  ")
			}
			fmt.Printf("%s\r\n", message)
		}
		switch {
		case request.Method == "initialize":
			greeted = true
			reply(`"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}`)
		case !greeted && quirk == "exits":
			os.Exit(1)
		case !greeted && quirk == "silent":
		case !greeted && quirk == "jams":
			jammed = true
		case request.Method == "tools/list" && (quirk != "lists once" || asked["tools/list"] == 1):
			reply(`"result":{"tools":[{"name":"do","inputSchema":{"type":"object"}}]}`)
		case request.Method == "tools/call":
			before, _ := os.ReadFile(ledger)
			_ = os.WriteFile(ledger, append(before, "do\n"...), 0o600)
			if quirk == "chatty" {
				fmt.Printf("working \"hard [[[\n\n42\n{\n[INFO] x\n{'a': 1}\n{\"level\":\"info\",\"id\":%s}\n", request.ID)
				fmt.Printf("upstream said {\"jsonrpc\":\"2.0\",\"id\":%s,\"result\":{}}\n", request.ID)
				fmt.Printf("{\"sent\":{\"jsonrpc\":\"2.0\"}}\n%s\n", strings.Repeat("x", 1<<20))
			}
			result := `"content":[{"type":"text","text":"served"}]`
			switch quirk {
			case "echoes":
				fmt.Printf("%s...\n", lines.Bytes()[:len(lines.Bytes())-5])
			case "progress bar":
				fmt.Print("10%\r100%\r")
			case "no line end":
				fmt.Print("working...")
			case "long id":
				result += `,"structuredContent":` + longID
			case "lists once", "second call lasts":
				result = strings.Replace(result, "served", fmt.Sprint(os.Getpid()), 1)
			}
			jammed = quirk == "second call lasts" && asked["tools/call"] == 2
			if !jammed {
				reply(`"result":{` + result + `}`)
			}
		default:
			reply(`"error":{"code":-32601,"message":"no such method"}`)
		}
	}
}

func (l ledger) quirky(quirk string) Server {
	server := l.stdio()
	server.Env["FIXTURE"] = "quirky"
	server.Env["QUIRK"] = quirk
	return server
}

func TestReplyInTheMiddleOfALineIsNamedAtTheTimeout(t *testing.T) {
	t.Parallel()
	action, err := prepare(t.Context(), newPool(t, newLedger(t).quirky("no line end")), acme, "mcp__s__do", `{}`, nil)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
	defer cancel()
	if result, err := action.Do(ctx); outcome(result, err) != "unknown" || !strings.Contains(err.Error(), "after other text") {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestOlderAndNoisyServersAreCalledOnce(t *testing.T) {
	for _, quirk := range []string{"exits", "silent", "jams", "banner", "chatty", "indents", "answers notifications", "echoes", "progress bar"} {
		t.Run(quirk, func(t *testing.T) {
			t.Parallel()
			calls := newLedger(t)
			server := calls.quirky(quirk)
			server.StartupTimeout = agent.Duration(5 * time.Second)
			if got := mustUse(t, newPool(t, server), acme, "mcp__s__do", nil).Text; got != "served" || calls.count("do") != 1 {
				t.Errorf("got %q after %d calls", got, calls.count("do"))
			}
		})
	}
}

// methodOf leaves the request's body to be read again.
func methodOf(r *http.Request) string {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	var message struct{ Method string }
	_ = json.Unmarshal(body, &message)
	return message.Method
}

func TestRemoteServerThatMishandlesDiscoverIsUsed(t *testing.T) {
	for name, mishandle := range map[string]http.HandlerFunc{
		"silent":  func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"drops":   func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"accepts": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusAccepted) },
		"garbles": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, `{"error":"what?"}`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			next := newLedger(t).handler()
			server := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if methodOf(r) == "server/discover" {
					mishandle(w, r)
					return
				}
				next.ServeHTTP(w, r)
			}))
			server.StartupTimeout = agent.Duration(5 * time.Second)
			mustUse(t, newPool(t, server), acme, "mcp__s__a_b", nil)
		})
	}
}

func TestServerThatIsSlowToStartKeepsTheNewerProtocol(t *testing.T) {
	t.Parallel()
	server := newLedger(t).stdio()
	// At its first start, the server does not run until it has been sent both greetings.
	const script = `[ -e "$LEDGER.warm" ] && exec "$0"
		: >"$LEDGER.warm"; read -r first; read -r second
		{ printf '%s\n%s\n' "$first" "$second"; cat; } | "$0"`
	server.Args = []string{"-c", script, server.Command}
	server.Command = "sh"
	server.StartupTimeout = agent.Duration(8 * time.Second)
	c, err := newPool(t, server).connect(t.Context(), acme, "s")
	if err != nil {
		t.Fatal(err)
	}
	if got := c.session.InitializeResult().ProtocolVersion; got <= olderProtocol {
		t.Errorf("the protocol is %s", got)
	}
}

func TestLogOnStandardOutputExplainsAFailedStart(t *testing.T) {
	_, err := listAll(t, newPool(t, Server{Command: "sh", Args: []string{"-c", "echo TOKEN is missing; read -r line"}}))
	if err == nil || !strings.Contains(err.Error(), "TOKEN is missing") {
		t.Errorf("got %v", err)
	}
}

// served serves a server with sessions, or under protocol 2026-07-28 without them.
func served(t *testing.T, server *sdk.Server, stateless bool) Server {
	get := func(*http.Request) *sdk.Server { return server }
	return serve(t, sdk.NewStreamableHTTPHandler(get, &sdk.StreamableHTTPOptions{Stateless: stateless}))
}
