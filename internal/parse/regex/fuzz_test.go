package regex

import (
	"errors"
	"regexp"
	"regexp/syntax"
	"strings"
	"testing"
)

func TestCostlyPatternIsRefused(t *testing.T) {
	for _, pattern := range []string{
		strings.Repeat(`(.*a){1000}`, 300),
		`(?i)` + strings.Repeat(`[B-\x{1E942}]`, 300),
		strings.Repeat("a", MaxBytes+1),
	} {
		if _, err := Compile(pattern); !errors.Is(err, ErrTooLarge) {
			t.Errorf("%.40s: got %v", pattern, err)
		}
	}
	if _, err := Compile(`(?i)^[\p{L}\p{N} à-ÿ]{1,1000}$`); err != nil {
		t.Error(err)
	}
}

func TestLongSearchCanBeStopped(t *testing.T) {
	r, err := Compile(strings.Repeat(`(.*a){1000}`, 10) + "b")
	if err != nil {
		t.Fatal(err)
	}
	stopped := errors.New("stopped")
	asked := 0
	_, err = r.Index(strings.Repeat("a", 8<<20), func() error {
		asked++
		if asked > 3 {
			return stopped
		}
		return nil
	})
	if !errors.Is(err, stopped) {
		t.Errorf("got %v", err)
	}
}

func FuzzIndex(f *testing.F) {
	f.Add(`(?i)\bé+(a|b){2,5}$`, "x éÉab")
	f.Add(`((a*){10}\pL?){20,}`, "\xffaa")
	f.Fuzz(func(t *testing.T, pattern, text string) {
		r, err := Compile(pattern)
		if err != nil {
			return
		}
		tree, _ := syntax.Parse(pattern, syntax.Perl)
		program, _ := syntax.Compile(tree.Simplify())
		if len(program.Inst) > 4*r.Size()+4 {
			t.Fatalf("%q has %d instructions, and a size of %d", pattern, len(program.Inst), r.Size())
		}
		want := -1
		if match := regexp.MustCompile(pattern).FindStringIndex(text); match != nil {
			want = match[0]
		}
		// The second count sends any text the way of a long one.
		for _, r.instructions = range []int{1, quickWork} {
			if got, err := r.Index(text, func() error { return nil }); got != want || err != nil {
				t.Fatalf("%q in %q: got %d, %v; want %d", pattern, text, got, err, want)
			}
		}
	})
}
