package snapshot

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/reckon/reckon/agent"
)

// plan returns a workspace that holds ours, and the merge as it comes back from the journal.
func plan(t *testing.T, v *Vault, base, ours, theirs files) (root string, m Merge) {
	root = ours.in(t.TempDir())
	planned := must(v.PlanMerge(t.Context(), root, base.take(t, v), theirs.take(t, v), MergeOptions{}))
	check(json.Unmarshal(must(json.Marshal(planned)), &m))
	return root, m
}

func TestMergeTakesBothSidesOrChangesNothing(t *testing.T) {
	v := newVault(t)
	for name, c := range map[string]struct {
		base, ours, theirs, want files
		conflict                 string
	}{
		"separate lines":     {base: files{"a": "1\n2\n3"}, ours: files{"a": "x\n2\n3"}, theirs: files{"a": "1\n2\ny"}, want: files{"a": "x\n2\ny"}},
		"separate files":     {base: files{"a": "1"}, ours: files{"a": "1", "b": "2"}, theirs: files{"d/c": "3"}, want: files{"b": "2", "d/c": "3"}},
		"mode and content":   {base: files{"a": "1\n2\n3\n"}, ours: files{"a": "#!\n2\n3\n"}, theirs: files{"a": "1\n2\n"}, want: files{"a": "#!\n2\n"}},
		"newly ignored":      {base: files{"a": "1"}, ours: files{"a": "1"}, theirs: files{"a": "1", ".gitignore": "a"}, want: files{"a": "1", ".gitignore": "a"}},
		"same line":          {base: files{"a": "1\n"}, ours: files{"a": "x\n"}, theirs: files{"a": "y\n", "b": "new"}, conflict: "a"},
		"edit and delete":    {base: files{"a": "1"}, ours: files{"a": "x"}, conflict: "a"},
		"both add":           {ours: files{"a": "x"}, theirs: files{"a": "y"}, conflict: "a"},
		"over ignored":       {ours: files{".gitignore": "a", "a": "x"}, theirs: files{"a": "y"}, conflict: "a"},
		"binary":             {base: files{"a": "1\n\x00\n3"}, ours: files{"a": "x\n\x00\n3"}, theirs: files{"a": "1\n\x00\ny"}, conflict: "a"},
		"one encoding":       {base: files{"a": "\xe9\n2\n3"}, ours: files{"a": "\xe8\n2\n3"}, theirs: files{"a": "\xe9\n2\ny"}, want: files{"a": "\xe8\n2\ny"}},
		"two encodings":      {base: files{"a": "1\n2\n3"}, ours: files{"a": "\xe9\n2\n3"}, theirs: files{"a": "1\n2\né"}, conflict: "a"},
		"file for directory": {ours: files{"a/b": "x"}, theirs: files{"a": "y"}, conflict: "a"},
		"through a link":     {ours: files{"a": "-> d", "d/c": "x"}, theirs: files{"a/b": "y"}, conflict: "a/b"},
	} {
		t.Run(name, func(t *testing.T) {
			root, m := plan(t, v, c.base, c.ours, c.theirs)
			c.ours.expect(t, root)
			err := v.Apply(t.Context(), root, m)
			if c.conflict == "" {
				check(err)
				c.want.expect(t, root)
				return
			}
			if !errors.Is(err, agent.ErrRejected) || !slices.Equal(m.Conflicts, []string{c.conflict}) {
				t.Errorf("conflicts %q, Apply: %v", m.Conflicts, err)
			}
			c.ours.expect(t, root)
		})
	}
}

func TestEditsToSeparateLinesAllArrive(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var base, ours, theirs, want string
		for i, who := range rapid.SliceOfN(rapid.IntRange(0, 3), 0, 30).Draw(t, "who") {
			old := fmt.Sprintln("old", i)
			fence := fmt.Sprintln("fence", i)
			edited := strings.Repeat(fmt.Sprintln("new", i), rapid.IntRange(0, 2).Draw(t, "lines"))
			line := map[bool]string{false: old + fence, true: edited + fence}
			base += line[false]
			ours = ours + line[who&1 != 0]
			theirs = theirs + line[who&2 != 0]
			want = want + line[who != 0]
		}
		if got, clashes := mergeLines(base, ours, theirs, Neither); clashes != nil || got != want {
			t.Fatalf("merged (%v):\n%s\nwant:\n%s", clashes, got, want)
		}
	})
}

func TestMergeStoppedAtAnyStepIsCompletedOnce(t *testing.T) {
	v := newVault(t)
	rapid.Check(t, func(rt *rapid.T) {
		base := anyFiles.Draw(rt, "base")
		theirs := anyFiles.Draw(rt, "theirs")
		root, m := plan(t, v, base, base, theirs)
		if m.PathCount == 0 {
			rt.Skip()
		}
		expectProgress(rt, v, root, m, NotStarted)
		steps := rapid.IntRange(1, m.PathCount).Draw(rt, "steps")
		want := Partial
		if steps == m.PathCount {
			want = Complete
		}
		dir := must(os.OpenRoot(root))
		defer func() { _ = dir.Close() }()
		u := update{v, dir, m.staging(), must(v.pending(dir, m))}
		check(u.stage(t.Context()))
		check(v.begin(m))
		var crashed sync.WaitGroup
		crashed.Go(func() {
			check(u.commit(func() {
				steps--
				if steps == 0 {
					runtime.Goexit()
				}
			}))
		})
		crashed.Wait()
		expectProgress(rt, v, root, m, want)
		check(v.Apply(t.Context(), root, m))
		theirs.expect(rt, root)

		check(v.Restore(t.Context(), root, base.take(t, v)))
		check(v.Apply(t.Context(), root, m))
		base.expect(rt, root)
		expectProgress(rt, v, root, m, Complete)
	})
}

func expectProgress(t rapid.TB, v *Vault, root string, m Merge, want Progress) {
	t.Helper()
	if got, err := v.Progress(root, m); got != want {
		t.Fatalf("Progress = %s, %v; want %s", got, err, want)
	}
}

func TestEditAfterPlanningStopsTheMerge(t *testing.T) {
	v := newVault(t)
	base := files{"a": "1", "b": "1"}
	root, m := plan(t, v, base, base, files{"a": "2", "b": "2"})
	files{"b": "mine"}.in(root)
	expectProgress(t, v, root, m, Diverged)
	if err := v.Apply(t.Context(), root, m); !errors.Is(err, agent.ErrRejected) {
		t.Errorf("Apply: %v", err)
	}
	check(v.begin(m))
	if err := v.Apply(t.Context(), root, m); err == nil || errors.Is(err, agent.ErrRejected) {
		t.Errorf("Apply after an earlier try had begun: %v", err)
	}
	files{"a": "1", "b": "mine"}.expect(t, root)
}

func TestMergedFileThatWasPutBackIsNotMergedAgain(t *testing.T) {
	base := files{"a": "1", "b": "1"}
	for _, theirs := range []files{{"a": "2", "b": "2"}, {"b": "2"}} {
		v := newVault(t)
		root, m := plan(t, v, base, base, theirs)
		dir := must(os.OpenRoot(root))
		u := update{v, dir, m.staging(), must(v.pending(dir, m))}
		check(u.stage(t.Context()))
		check(v.begin(m))
		expectProgress(t, v, root, m, NotStarted)
		var crashed sync.WaitGroup
		crashed.Go(func() { check(u.commit(runtime.Goexit)) })
		crashed.Wait()
		check(dir.Close())

		files{"a": "1"}.in(root)
		expectProgress(t, v, root, m, Diverged)
		if err := v.Apply(t.Context(), root, m); err == nil || errors.Is(err, agent.ErrRejected) {
			t.Errorf("Apply: %v", err)
		}
		base.expect(t, root)
	}
}

func TestLeftOutNamesTheIgnoredFilesThatOnlyTheCopyHas(t *testing.T) {
	v := newVault(t)
	root := t.TempDir()
	files{".gitignore": "*.env\nout/\n", "same.env": "1", "edited.env": "1", "link.env": "-> " + root + "/a", "src/a": "1", "later": "1"}.in(root)
	dest := filepath.Join(t.TempDir(), "copy")
	must(v.Copy(t.Context(), root, dest))
	written := files{".gitignore": "*.env\nout/\nlater\n", "edited.env": "2", "src/a": "2", "src/out/report": "x", "later": "2", ".git/HEAD": "x"}
	for i := range maxNamed + 1 {
		written[fmt.Sprint("out/deep/", i)] = "x"
	}
	got := must(v.LeftOut(t.Context(), root, dest, must(v.Take(t.Context(), written.in(dest)))))
	if want := []string{"edited.env", "later", "out/ (11 files)", "src/out/report"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestMergeKeepsToTheWriteSet(t *testing.T) {
	v := newVault(t)
	refused := errors.New("not writable")
	_, err := v.PlanMerge(t.Context(), t.TempDir(), files{}.take(t, v), files{"a": "1"}.take(t, v), MergeOptions{Writable: func(string) error { return refused }})
	if !errors.Is(err, refused) {
		t.Errorf("PlanMerge: %v", err)
	}
}

func TestCopyIsAnIndependentRepository(t *testing.T) {
	v := newVault(t)
	committed := files{".gitignore": ".env\n", "run": "#!sh", "l": "-> run"}
	main := commitAll(t, committed.in(t.TempDir()))
	linked := filepath.Join(t.TempDir(), "linked")
	git(t, main, "", "worktree", "add", "-q", linked)
	super := commitAll(t, files{"a": "1"}.in(t.TempDir()))
	git(t, super, "", "-c", "protocol.file.allow=always", "submodule", "add", "-q", main, "sub")
	for _, root := range []string{main, linked, filepath.Join(super, "sub")} {
		files{".env": "secret", "new": "uncommitted"}.in(root)
		dest := filepath.Join(t.TempDir(), "copy")
		base := must(v.Copy(t.Context(), root, dest))
		files{".gitignore": ".env\n", "run": "#!sh", "l": "-> run", ".env": "secret", "new": "uncommitted"}.expect(t, dest)
		if want := must(v.Take(t.Context(), root)); base != want {
			t.Errorf("base is %s, want %s", base, want)
		}
		git(t, files{"new": "edited"}.in(dest), "", "add", "-A")
		git(t, dest, "", "commit", "-qm", "child")
		if again := must(v.Copy(t.Context(), root, dest)); again != base {
			t.Errorf("a second Copy gave %s, want %s", again, base)
		}
		if got := git(t, dest, "", "log", "--format=%s") + git(t, dest, "", "status", "-s"); got != "child\nstart\n" {
			t.Errorf("the copy has %q", got)
		}
		if got := git(t, root, "", "log", "--all", "--format=%s") + git(t, root, "", "status", "-s"); got != "start\n?? new\n" {
			t.Errorf("the original has %q", got)
		}
	}
}

func TestCopyDoesNotLeadOutside(t *testing.T) {
	v := newVault(t)
	other := commitAll(t, files{"private": "x"}.in(t.TempDir()))
	root := t.TempDir()
	dest := filepath.Join(t.TempDir(), "copy")
	must(v.Copy(t.Context(), files{".git": "gitdir: " + other + "/.git", "l": "-> " + root + "/a"}.in(root), dest))
	if _, err := os.Lstat(filepath.Join(dest, ".git")); err == nil {
		t.Error("a repository that does not own the workspace was copied")
	}
	files{"l": "-> " + dest + "/a"}.expect(t, dest)
	for _, dest := range []string{filepath.Join(root, "inside"), other} {
		if _, err := v.Copy(t.Context(), root, dest); err == nil {
			t.Errorf("copied to %s", dest)
		}
	}
}

func TestSideThatPrevailsSettlesOnlyWhatConflicts(t *testing.T) {
	v := newVault(t)
	base := files{"text": "1\n2\n3\n4\n5\n", "gone": "1", "binary": "\x00"}
	ours := files{"text": "ours\n2\nx\n4\n5\n", "gone": "edited", "binary": "\x00x"}
	theirs := files{"text": "1\n2\ny\n4\ntheirs\n", "binary": "\x00y"}
	for side, want := range map[Side]files{
		Ours:   {"text": "ours\n2\nx\n4\ntheirs\n", "gone": "edited", "binary": "\x00x"},
		Theirs: {"text": "ours\n2\ny\n4\ntheirs\n", "binary": "\x00y"},
	} {
		root := ours.in(t.TempDir())
		options := MergeOptions{Prevails: map[string]Side{"text": side, "gone": side, "binary": side}}
		check(v.Apply(t.Context(), root, must(v.PlanMerge(t.Context(), root, base.take(t, v), theirs.take(t, v), options))))
		want.expect(t, root)
	}
}
