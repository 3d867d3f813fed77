package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/reckon/reckon/internal/models/media"
	"github.com/reckon/reckon/internal/tools"
)

// blob is binary content in a server's reply.
type blob struct {
	// uri is empty unless it is a resource.
	uri string
	// claimedType is the server's word, which may be wrong or missing.
	claimedType string
	content     []byte
}

// render turns a server's reply into what the model sees.
func render(ctx context.Context, call tools.Call, reply *sdk.CallToolResult) tools.Result {
	result := tools.Result{Failed: reply.IsError}
	var parts []string
	var texts []string
	for _, content := range reply.Content {
		switch content := content.(type) {
		case *sdk.TextContent:
			parts = append(parts, content.Text)
			texts = append(texts, content.Text)
		case *sdk.ImageContent:
			parts = append(parts, blob{claimedType: content.MIMEType, content: content.Data}.addTo(ctx, call, &result))
		case *sdk.AudioContent:
			parts = append(parts, call.Attach(ctx, content.MIMEType, content.Data))
		case *sdk.ResourceLink:
			parts = append(parts, strings.TrimSpace(fmt.Sprintf("[link to %s: %s] %s", content.Name, content.URI, content.Description)))
		case *sdk.EmbeddedResource:
			if r := content.Resource; r != nil && r.Blob != nil {
				parts = append(parts, blob{uri: r.URI, claimedType: r.MIMEType, content: r.Blob}.addTo(ctx, call, &result))
			} else if r != nil {
				parts = append(parts, fmt.Sprintf("[%s]\n%s", r.URI, r.Text))
			}
		}
	}
	// Servers are meant to repeat structured content as text, but many give only a summary there.
	if reply.StructuredContent != nil && !repeats(texts, encode(reply.StructuredContent)) {
		parts = append(parts, string(encode(reply.StructuredContent)))
	}
	result.Text = strings.Join(parts, "\n")
	return result
}

// repeats reports whether a reply's texts say all that its structured content does. SDKs wrap a
// tool's value in an object of one field, and give a list as one text for each item.
func repeats(texts []string, structured json.RawMessage) bool {
	isSaid := func(value json.RawMessage) bool {
		return slices.ContainsFunc(texts, func(text string) bool { return says(text, value) })
	}
	if isSaid(structured) {
		return true
	}
	var wrapper map[string]json.RawMessage
	if json.Unmarshal(structured, &wrapper) != nil || len(wrapper) != 1 {
		return false
	}
	wrapped := slices.Collect(maps.Values(wrapper))[0]
	if isSaid(wrapped) {
		return true
	}
	var items []json.RawMessage
	if json.Unmarshal(wrapped, &items) != nil || len(items) == 0 {
		return false
	}
	return slices.EqualFunc(texts, items, says)
}

// says reports whether a text is a value, as JSON or as a plain string.
func says(text string, value json.RawMessage) bool {
	return sameJSON([]byte(text), value) || sameJSON(encode(text), value)
}

func sameJSON(a, b []byte) bool {
	first, firstIsJSON := decode(a)
	second, secondIsJSON := decode(b)
	return firstIsJSON && secondIsJSON && equal(first, second)
}

// addTo shows the blob if it can, and otherwise only saves it. It returns the text that stands for
// the blob, and cannot fail: by now the call has happened, and the model must hear so.
func (b blob) addTo(ctx context.Context, call tools.Call, result *tools.Result) string {
	line, err := call.Show(ctx, result, b.fileName(), b.content)
	if err == nil {
		return strings.TrimSpace(b.uri + " " + line)
	}
	line = call.Attach(ctx, strings.TrimSpace(b.uri+" "+b.claimedType), b.content)
	meantToBeSeen := strings.HasPrefix(b.claimedType, "image/") || b.claimedType == media.PDF
	if errors.Is(err, media.ErrOther) && !meantToBeSeen {
		return line
	}
	return fmt.Sprintf("%s\n[It cannot be shown: %v.]", line, err)
}

// fileName returns the last part of the URI's path, or "" if it has no path.
func (b blob) fileName() string {
	address, err := url.Parse(b.uri)
	if err != nil {
		return ""
	}
	_, name := path.Split(address.Path)
	return name
}
