package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/tools"
)

// saveMedia names an artifact by quoting it.
func saveMedia(_ context.Context, file chat.Media, content []byte) (chat.Media, error) {
	file.Artifact = fmt.Sprintf("%q", content)
	return file, nil
}

func picture(t *testing.T) []byte {
	t.Helper()
	var encoded bytes.Buffer
	if err := png.Encode(&encoded, image.NewGray(image.Rect(0, 0, 1, 1))); err != nil {
		t.Fatal(err)
	}
	return encoded.Bytes()
}

// resultOf calls a tool whose server replies with content.
func resultOf(t *testing.T, content ...sdk.Content) tools.Result {
	t.Helper()
	server := sdk.NewServer(&sdk.Implementation{Name: "gallery"}, nil)
	sdk.AddTool(server, &sdk.Tool{Name: "show"}, func(context.Context, *sdk.CallToolRequest, struct{}) (*sdk.CallToolResult, any, error) {
		return &sdk.CallToolResult{Content: content}, nil, nil
	})
	handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil)
	return mustUse(t, newPool(t, serve(t, handler)), acme, "mcp__s__show", nil)
}

func TestImagesAndPDFsAreShownAsWhatTheyAre(t *testing.T) {
	chart := picture(t)
	report := []byte("%PDF-1.4\n/Type /Page\nstartxref 9 %%EOF")
	result := resultOf(t,
		&sdk.ImageContent{MIMEType: "image/jpeg", Data: chart},
		&sdk.EmbeddedResource{Resource: &sdk.ResourceContents{URI: "file:///out/report.pdf?v=2", Blob: report}},
		&sdk.EmbeddedResource{Resource: &sdk.ResourceContents{URI: "file:///out/a.zip", MIMEType: "application/zip", Blob: []byte("PK")}},
	)
	want := []chat.Media{
		{Type: "image/png", Size: len(chart), Artifact: fmt.Sprintf("%q", chart)},
		{Name: "report.pdf", Type: "application/pdf", Size: len(report), Pages: 1, Artifact: fmt.Sprintf("%q", report)},
	}
	if !slices.Equal(result.Media, want) {
		t.Errorf("got %+v, want %+v", result.Media, want)
	}
	if !strings.Contains(result.Text, "report.pdf: application/pdf, 38 bytes") || !strings.HasSuffix(result.Text, `2 bytes, saved as artifact "PK"]`) {
		t.Errorf("the text is %s", result.Text)
	}
}

func TestImageThatIsNotShownIsSavedAndTheReasonGiven(t *testing.T) {
	content := []sdk.Content{
		&sdk.ImageContent{MIMEType: "image/svg+xml", Data: []byte("<svg/>")},
		&sdk.ImageContent{MIMEType: "image/png", Data: picture(t)[:12]},
	}
	for range 9 {
		content = append(content, &sdk.ImageContent{MIMEType: "image/png", Data: picture(t)})
	}
	result := resultOf(t, content...)
	if len(result.Media) != 8 || result.Failed {
		t.Errorf("%d are shown, and failed is %t", len(result.Media), result.Failed)
	}
	for part, want := range map[string]int{"saved as artifact": 11, "not a PDF, or a PNG": 1, "damaged": 1, "at most 8 files": 1} {
		if got := strings.Count(result.Text, part); got != want {
			t.Errorf("%q appears %d times, want %d", part, got, want)
		}
	}
}

func TestStructuredContentIsShownUnlessTheTextRepeatsIt(t *testing.T) {
	for _, tc := range []struct {
		texts      []string
		structured string
		shown      bool
	}{
		{nil, `{"id":7}`, true},
		{[]string{"Created."}, `{"id":7}`, true},
		{[]string{"7"}, `{"id":7,"paid":true}`, true},
		{[]string{"a"}, `{"result":["a","b"]}`, true},
		{[]string{`{"paid": true, "id": 7}`}, `{"id":7,"paid":true}`, false},
		{[]string{"hello"}, `{"content":"hello"}`, false},
		{[]string{"a", "2"}, `{"result":["a",2]}`, false},
	} {
		reply := &sdk.CallToolResult{StructuredContent: json.RawMessage(tc.structured)}
		for _, text := range tc.texts {
			reply.Content = append(reply.Content, &sdk.TextContent{Text: text})
		}
		want := tc.texts
		if tc.shown {
			want = append(want, tc.structured)
		}
		if got := render(t.Context(), tools.Call{}, reply).Text; got != strings.Join(want, "\n") {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
