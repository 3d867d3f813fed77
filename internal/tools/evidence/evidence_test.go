package evidence

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/reckon/reckon/internal/parse/schema"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/workspace"
)

const source = "\uFEFFone\r\ntwo\r\nthree"

// scene is a workspace whose baseline has been frozen.
type scene struct {
	*testing.T
	files *workspace.Local
	base  []byte
}

func begin(t *testing.T) scene {
	s := scene{T: t}
	var err error
	s.files, err = workspace.Open(t.TempDir(), workspace.Limits{})
	s.must(err)
	t.Cleanup(func() { s.files.Close() })
	for name, content := range map[string]string{
		"a": source, "b": "b\n", "c": "c\n", "binary": "\x00", ".env": "KEY=1\n", "long": strings.Repeat(strings.Repeat("x", 199)+"\n", 100),
	} {
		s.must(os.WriteFile(s.path(name), []byte(content), 0o644))
	}
	s.must(os.Symlink(".env", s.path("notes")))
	s.base, err = Baseline(t.Context(), s.files)
	s.must(err)
	return s
}

func (s scene) path(name string) string { return filepath.Join(s.files.Root(), name) }

func (s scene) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// submit verifies a report whose citations are each written "PATH FIRST LAST".
func (s scene) submit(state status, cited ...string) (json.RawMessage, error) {
	var items []string
	for _, c := range cited {
		f := strings.Fields(c)
		items = append(items, fmt.Sprintf(`{"path": %q, "start_line": %s, "end_line": %s, "claim": "c"}`, f[0], f[1], f[2]))
	}
	submitted := fmt.Appendf(nil, `{"status": %q, "summary": "s", "citations": [%s]}`, state, strings.Join(items, ","))
	validator, err := schema.Compile(Schema)
	s.must(err)
	s.must(validator.Check(submitted))
	return Verify(s.Context(), s.files, s.base, submitted)
}

func (s scene) decode(recorded json.RawMessage, err error) (r report) {
	s.Helper()
	s.must(err)
	s.must(json.Unmarshal(recorded, &r))
	return r
}

func TestExcerptsComeFromTheFile(t *testing.T) {
	s := begin(t)
	s.must(os.Chtimes(s.path("a"), time.Time{}, time.Unix(1, 0))) // a touch is no change
	want := []citation{{"a", 1, 2, "c", "one\ntwo\n", text.Digest("one\ntwo\n"), text.Digest(source)}}
	if diff := cmp.Diff(want, s.decode(s.submit(completed, "./a 1 2")).Citations); diff != "" {
		t.Error(diff)
	}
	s.decode(s.submit(completed, "long 1 80", "long 61 100")) // exactly at both limits
}

func TestBadCitationsRefuseOnlyACompletedReport(t *testing.T) {
	s := begin(t)
	for want, cited := range map[string][]string{
		"limit is 12":  slices.Repeat([]string{"a 1 1"}, 13),
		"80 lines":     {"long 1 81"},
		"24000 bytes":  {"long 1 80", "long 1 41"},
		"no line 4":    {"a 3 4"},
		"not a range":  {"a 0 1"},
		"UTF-8":        {"binary 1 1"},
		"directory":    {". 1 1"},
		"leaves":       {"../a 1 1"},
		"credential":   {"notes 1 1"},
		"no such file": {"missing 1 1"},
	} {
		if _, err := s.submit(completed, cited...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v, want %q", cited, err, want)
		}
		if got := s.decode(s.submit(blocked, cited...)).Dropped; len(got) != 1 || !strings.Contains(got[0], want) {
			t.Errorf("%q, blocked: dropped %q, want %q", cited, got, want)
		}
	}
	if _, err := s.submit(completed); err == nil {
		t.Error("a completed report was accepted with no citation")
	}
}

func TestDriftIsRefusedOrNamed(t *testing.T) {
	s := begin(t)
	s.must(os.WriteFile(s.path("b"), []byte("B\n"), 0o644))
	s.must(os.Rename(s.path("c"), s.path("d")))
	for _, name := range []string{"b", "c", "d"} {
		if _, err := s.submit(completed, "a 1 1", name+" 1 1"); err == nil || !strings.HasPrefix(err.Error(), name+" changed") {
			t.Errorf("citing %s: %v", name, err)
		}
	}
	if got := s.decode(s.submit(needsDecision, "d 1 1", "a 1 1", "b 1 1", "b 1 1", "c 1 1")).Drift; !slices.Equal(got, []string{"b", "c", "d"}) {
		t.Errorf("drift %q", got)
	}
}

func TestFilesPastTheBaselinesBoundsAreJudgedByTime(t *testing.T) {
	taken := time.Unix(100, 0)
	base := baseline{Taken: taken, Partial: true, Files: map[string]*stamp{"listed": {Modified: time.Unix(50, 0).UnixNano()}}}
	for _, test := range []struct {
		path     string
		modified int64
		want     bool
	}{{"listed", 50, true}, {"listed", 60, false}, {"unlisted", 60, true}, {"unlisted", 110, false}} {
		if base.holds(workspace.Entry{Path: test.path, ModTime: time.Unix(test.modified, 0)}, "digest") != test.want {
			t.Errorf("%+v", test)
		}
	}
}

func TestStaleNamesWhatChangedAfterTheReport(t *testing.T) {
	s := begin(t)
	recorded, err := s.submit(completed, "c 1 1", "a 1 1", "b 1 1", "b 1 1")
	s.must(err)
	s.must(os.WriteFile(s.path("b"), []byte("B\n"), 0o644))
	s.must(os.Remove(s.path("c")))
	if got, err := Stale(t.Context(), s.files, recorded); !slices.Equal(got, []string{"b", "c"}) {
		t.Errorf("stale %q, %v", got, err)
	}
}
