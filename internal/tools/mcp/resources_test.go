package mcp

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/reckon/reckon/agent"
)

func library() *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "library"}, &sdk.ServerOptions{PageSize: 1})
	read := func(_ context.Context, request *sdk.ReadResourceRequest) (*sdk.ReadResourceResult, error) {
		return &sdk.ReadResourceResult{Contents: []*sdk.ResourceContents{{URI: request.Params.URI, Text: "once upon a time"}}}, nil
	}
	server.AddResource(&sdk.Resource{URI: "book://a", Name: "A", Description: "The first."}, read)
	server.AddResource(&sdk.Resource{URI: "book://b", Name: "B"}, read)
	server.AddResourceTemplate(&sdk.ResourceTemplate{URITemplate: "shelf://{row}", Name: "Shelf"}, read)
	return server
}

func TestResourcesAreListedAndRead(t *testing.T) {
	for _, stateless := range []bool{false, true} {
		pool := newPool(t, served(t, library(), stateless))
		all, err := listAll(t, pool)
		if len(all) != 2 || all[0].Class != agent.ClassRead || all[1].Class != agent.ClassRead {
			t.Fatalf("the tools are %+v, %v", all, err)
		}
		first := mustUse(t, pool, acme, "mcp__s__list_resources", nil).Text
		if !strings.HasPrefix(first, "book://a (A) The first.\ntemplate shelf://{row} (Shelf)\n[There are more") {
			t.Fatalf("the first page is %s", first)
		}
		for _, tc := range []struct{ tool, arguments, outcome, text string }{
			{"list_resources", `{"cursor":"` + strings.Split(first, `"`)[1] + `"}`, "succeeded", "book://b (B)"},
			{"read_resource", `{"uri":"shelf://3"}`, "succeeded", "[shelf://3]\nonce upon a time"},
			{"read_resource", `{"uri":"book://z"}`, "failed", "not found"},
		} {
			result, err := use(t.Context(), pool, acme, "mcp__s__"+tc.tool, tc.arguments, nil)
			if outcome(result, err) != tc.outcome || !strings.Contains(result.Text, tc.text) {
				t.Errorf("%s %s: got %+v, %v", tc.tool, tc.arguments, result, err)
			}
		}
	}
}

func TestServersOwnToolKeepsTheNameOfAResourceTool(t *testing.T) {
	server := library()
	server.AddTool(&sdk.Tool{Name: readResource, InputSchema: json.RawMessage(`{"type":"object"}`)},
		func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) { return say("its own"), nil })
	if got := mustUse(t, newPool(t, served(t, server, true)), acme, "mcp__s__read_resource", nil).Text; got != "its own" {
		t.Errorf("got %q", got)
	}
}

func TestResourceIsReadAnewEachTime(t *testing.T) {
	server := library()
	var reads atomic.Int32
	server.AddResource(&sdk.Resource{URI: "book://count", Name: "Count"}, func(context.Context, *sdk.ReadResourceRequest) (*sdk.ReadResourceResult, error) {
		reply := &sdk.ReadResourceResult{Contents: []*sdk.ResourceContents{{URI: "book://count", Text: fmt.Sprint(reads.Add(1))}}}
		reply.TTLMs = 60_000
		return reply, nil
	})
	pool := newPool(t, served(t, server, true))
	for _, want := range []string{"1", "2"} {
		if result, err := use(t.Context(), pool, acme, "mcp__s__read_resource", `{"uri":"book://count"}`, nil); !strings.HasSuffix(result.Text, want) {
			t.Errorf("got %q, %v, want %s", result.Text, err, want)
		}
	}
}
