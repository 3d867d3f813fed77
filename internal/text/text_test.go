package text_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/reckon/reckon/internal/text"
)

func TestCutsKeepWholeRunesWithinTheLimit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, limit := rapid.String().Draw(t, "s"), rapid.IntRange(3, 40).Draw(t, "limit")
		head, tail := text.Head(s, limit), text.Tail(s, limit)
		for _, cut := range []string{head, tail, text.Clip(s, limit), text.Line(s, limit)} {
			if len(cut) > limit || !utf8.ValidString(cut) {
				t.Fatalf("%q is too long, or splits a rune", cut)
			}
		}
		if !strings.HasPrefix(s, head) || !strings.HasSuffix(s, tail) || len(head) < min(len(s), limit-3) {
			t.Fatalf("%q and %q are not the ends of %q", head, tail, s)
		}
	})
}

func TestPrintableDisarmsTerminalSequences(t *testing.T) {
	got := text.Printable("a\x1b[2J\u202eb\r\n\tc\rd\u009b")
	if want := "a\uFFFD[2J\uFFFDb\n\tc\uFFFDd\uFFFD"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
