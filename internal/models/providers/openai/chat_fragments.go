package openai

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/models/providers/opaque"
	"github.com/reckon/reckon/internal/models/providers/transport"
)

type callDelta struct {
	Index    *int   `json:"index"`
	ID       string `json:"id"`
	Function struct {
		Name      string          `json:"name"`
		Arguments transport.Loose `json:"arguments"`
	} `json:"function"`
	ExtraContent json.RawMessage `json:"extra_content"`
}

type partialCall struct {
	index     *int
	id, name  string
	arguments []byte
	signature json.RawMessage
}

// partialCalls joins the fragments of tool calls. Servers omit, repeat and reuse both indexes
// and ids, so neither alone says where a call begins.
type partialCalls []*partialCall

func (calls *partialCalls) add(d callDelta) {
	call := calls.continuedBy(d)
	if call == nil {
		call = &partialCall{index: d.Index}
		*calls = append(*calls, call)
	}
	call.id = cmp.Or(call.id, d.ID)
	call.name = cmp.Or(call.name, d.Function.Name)
	call.arguments = append(call.arguments, d.Function.Arguments...)
	if transport.Present(d.ExtraContent) {
		call.signature = d.ExtraContent
	}
}

// continuedBy returns the call that d extends, or nil if d opens one.
func (calls partialCalls) continuedBy(d callDelta) *partialCall {
	for _, call := range slices.Backward(calls) {
		if d.Index != nil && call.index != nil && *d.Index != *call.index || differ(d.ID, call.id) {
			continue
		}
		name := d.Function.Name
		arguments := d.Function.Arguments
		if differ(name, call.name) || name != "" && strings.TrimSpace(string(arguments)) != "" && json.Valid(call.arguments) {
			return nil
		}
		return call
	}
	return nil
}

func differ(a, b string) bool { return a != "" && b != "" && a != b }

func (calls partialCalls) finish() []provider.Call {
	var whole []provider.Call
	for _, call := range calls {
		if call.name != "" || len(call.arguments) > 0 {
			whole = append(whole, provider.Call{ID: call.id, Name: call.name, Arguments: string(call.arguments), Opaque: call.signature})
		}
	}
	return whole
}

// detailFields is an item of reasoning_details, or a fragment of one. Its fields vary by provider.
type detailFields map[string]json.RawMessage

// details joins streamed reasoning_details into the items that a signature covers.
type details []detailFields

func (ds *details) add(fragment detailFields) {
	if len(fragment) == 0 {
		return
	}
	if len(*ds) == 0 || !(*ds)[len(*ds)-1].continuedBy(fragment) {
		*ds = append(*ds, fragment)
		return
	}
	item := (*ds)[len(*ds)-1]
	for name, value := range fragment {
		switch old := item[name]; {
		case !filled(value):
		case (name == "text" || name == "summary") && filled(old) && old[0] == '"' && value[0] == '"':
			item[name] = append(old[:len(old)-1], value[1:]...) // Two JSON strings, joined at their quotes.
		default:
			item[name] = value
		}
	}
}

// continuedBy is false after a signature or encrypted data, since either seals an item.
func (item detailFields) continuedBy(fragment detailFields) bool {
	return bytes.Equal(item["type"], fragment["type"]) && bytes.Equal(item["index"], fragment["index"]) &&
		!filled(item["data"]) && !filled(item["signature"])
}

func filled(value json.RawMessage) bool { return transport.Present(value) && string(value) != `""` }

func (ds details) finish() json.RawMessage {
	if len(ds) == 0 {
		return nil
	}
	return opaque.Write(ds)
}
