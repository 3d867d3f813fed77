package files

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/workspace"
)

// What may differ between kinds of workspace is tested by package conformance.

func TestReplaceMatchesWhateverTheLineEnds(t *testing.T) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		_ = seed.Set("1")
	}
	prose := rapid.StringMatching(`(a|é|\n|\r\n){0,12}`)
	rapid.Check(t, func(t *rapid.T) {
		before := prose.Draw(t, "before")
		after := prose.Draw(t, "after")
		old := "<" + prose.Draw(t, "old") + ">"
		with := prose.Draw(t, "new")
		doc := parse(before + old + after + old)
		if _, err := doc.replace(replacement{Old: toLF(old), New: with, All: true}); err != nil {
			t.Fatal(err)
		}
		with = strings.ReplaceAll(toLF(with), "\n", doc.eol)
		want := before + with + after + with
		got := doc.String()
		if doc.mixed && strings.HasPrefix(got, before) {
			// A line that stays within the match keeps its own end.
			got = toLF(got)
			want = toLF(want)
		}
		if got != want {
			t.Fatalf("got %q, want %q", doc, want)
		}
	})
}

func TestOverlappingMatchesAreAmbiguous(t *testing.T) {
	doc := parse("}\n}\n}\n")
	if _, err := doc.replace(replacement{Old: "}\n}\n"}); err == nil {
		t.Errorf("edited to %q", doc)
	}
}

func TestBadLineEditsAreRefused(t *testing.T) {
	a := anchor(1, "a")
	b := anchor(2, "b")
	for want, edits := range map[string][]lineEdit{
		"overlap":         {{Start: a, End: b}, {Start: b}},
		"before start":    {{Start: b, End: a}},
		"LINE:HASH":       {{Start: "1"}},
		"no line":         {{Start: anchor(3, "")}},
		"before or after": {{Start: a, Insert: "over"}},
	} {
		doc := parse("a\nb\n")
		if err := doc.editLines(edits); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: %v, want %q", edits, err, want)
		}
	}
}

func TestSearchSkipsWhatTheRootGitignoreLists(t *testing.T) {
	call := callOnFiles(t, map[string]string{".gitignore": "[[:digit:]].tmp\n", "1.tmp": "", "x.tmp": ""})
	result, err := glob(t.Context(), call, globArgs{Pattern: "*.tmp"})
	if err != nil || !strings.HasPrefix(result.Text, "x.tmp\n[Skipped") {
		t.Errorf("got %q, %v", result.Text, err)
	}
}

func TestArtifactPagesAddUpToTheWhole(t *testing.T) {
	whole := "x" + strings.Repeat("世", 50_000)
	call := tools.Call{LoadArtifact: func(context.Context, string) ([]byte, error) { return []byte(whole), nil }}
	note := regexp.MustCompile(`\n\[.* offset (\d+)\.\]$`)
	var got string
	for offset := 0; ; {
		result, err := readArtifact(t.Context(), call, artifactArgs{Offset: offset, Limit: 1 << 30})
		if err != nil || len(result.Text) >= 64<<10 {
			t.Fatalf("%d bytes, %v", len(result.Text), err)
		}
		got += note.ReplaceAllString(result.Text, "")
		next := note.FindStringSubmatch(result.Text)
		if next == nil {
			break
		}
		offset, _ = strconv.Atoi(next[1])
	}
	if got != whole {
		t.Errorf("read %d bytes of %d", len(got), len(whole))
	}
}

func TestMatchDeepInALongLineIsShown(t *testing.T) {
	line := strings.Repeat("é", 5000) + "needle" + strings.Repeat("é", 5000)
	if got := excerpt(line, 10_000); len(got) > maxExcerpt || !strings.Contains(got, "éneedleé") {
		t.Errorf("got %q", got)
	}
}

// unsure is a workspace that loses the reply to each write.
type unsure struct{ workspace.Files }

func (u unsure) Write(ctx context.Context, writes ...workspace.Write) error {
	return errors.Join(u.Files.Write(ctx, writes...), fmt.Errorf("%w: connection reset", workspace.ErrUncertain))
}

func TestUncertainWriteIsUnknownUntilProbed(t *testing.T) {
	local, err := workspace.Open(t.TempDir(), workspace.Limits{})
	if err != nil {
		t.Fatal(err)
	}
	defer local.Close()
	call := tools.Call{Files: unsure{local}, Arguments: []byte(`{"path": "f", "content": "x"}`)}
	action, err := Fill().Prepare(t.Context(), call)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := action.Do(t.Context()); err == nil || errors.Is(err, agent.ErrRejected) || errors.Is(err, agent.ErrFailed) {
		t.Errorf("the outcome is definite: %v", err)
	}
	if finding, err := Fill().Probe(t.Context(), call, action.Intent); finding.Proof() != agent.ProofApplied {
		t.Errorf("found %+v, %v", finding, err)
	}
}
