//go:build live

package llm_test

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/models/llm"
)

// TestLiveToolRoundTrip makes two paid calls to $RECKON_MODEL.
func TestLiveToolRoundTrip(t *testing.T) {
	if os.Getenv("RECKON_MODEL") == "" {
		t.Skip("RECKON_MODEL names no model")
	}
	p := llm.WithDefault(map[string]llm.Profile{"default": {API: os.Getenv("RECKON_LIVE_API")}}, os.Getenv("RECKON_MODEL"))["default"]
	key, err := llm.Key(p)
	if err != nil {
		t.Fatal(err)
	}
	req := chat.Request{
		Tools: []chat.Definition{{
			Name: "order_status", Description: "Look up an order's tracking code.",
			Schema: json.RawMessage(`{"type":"object","properties":{"order":{"type":"string"}},"required":["order"]}`),
		}},
		Messages: []chat.Message{{Role: chat.User, Text: "Use the tool, then tell me the tracking code of order A17."}},
	}
	first, err := client(t, p).Ask(t.Context(), key, req, nil)
	if err != nil || len(first.Message.Calls) == 0 {
		t.Fatalf("got %+v and error %v, want a call", first, err)
	}
	req.Messages = append(req.Messages, first.Message)
	for _, call := range first.Message.Calls {
		holds(t, call.Arguments, "A17")
		req.Messages = append(req.Messages, chat.Message{Role: chat.Tool, CallID: call.ID, Text: "ZX9041"})
	}
	second, err := client(t, p).Ask(t.Context(), key, req, nil)
	if err != nil {
		t.Fatal(err)
	}
	holds(t, second.Message.Text, "ZX9041")
}
