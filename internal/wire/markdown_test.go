package wire_test

import (
	"encoding/json"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/reckon/reckon/internal/wire"
)

func TestForeignTextStaysInsideItsCode(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := "x" + strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"`", "```", "\n", "\r", "<", "&", `"`, "é", "\x1b", "\xff", " "}), 0, 300).Draw(t, "text"), "")
		limit := rapid.IntRange(8, 200).Draw(t, "limit")
		line := wire.MarkdownText(s, limit)
		if encoded, _ := json.Marshal(line); strings.Count(line, "`") != 2 || strings.ContainsAny(line, "\r\n\x1b") || len(encoded) > limit+4 {
			t.Errorf("as a line: %s", encoded)
		}
		block := wire.MarkdownBlock(s)
		if fence, _, _ := strings.Cut(block, "\n"); strings.Count(block, fence) != 2 {
			t.Errorf("as a block: %q", block)
		}
	})
}
