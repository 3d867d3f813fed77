package wire

import (
	"encoding/json"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/parse/plainjson"
)

func TestPreviewsAreBoundedAsPayloadsWhateverTheyHold(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		piece := rapid.StringOfN(rapid.RuneFrom([]rune("a<\x00\"\n界")), 0, 8, -1).Draw(t, "piece")
		long := strings.Repeat(piece, rapid.IntRange(0, 500).Draw(t, "times"))
		arguments := PreviewArguments(plainjson.Must(map[string]string{"path": "a", "content": long}), func(s string) string { return s })
		if !json.Valid(arguments) || payloadSize(arguments) > previewArguments || payloadSize(PreviewResult(long)) > previewResult+2 {
			t.Fatalf("the previews are %s and %q", arguments, PreviewResult(long))
		}
	})
}

func TestRefusalOfAPayloadListsItsFields(t *testing.T) {
	expect.Contains(t, Decode([]byte(`{"aproved": true}`), new(agent.Approval)).Error(), `"aproved"`, "id, approved, message, by, digest, grant, arguments")
}
