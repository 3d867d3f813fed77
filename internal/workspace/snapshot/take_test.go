package snapshot

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/reckon/reckon/internal/text"
)

func TestMain(m *testing.M) {
	check(flag.Set("rapid.seed", "1"))
	check(flag.Set("rapid.checks", "40"))
	check(flag.Set("rapid.nofailfile", "true"))
	os.Exit(m.Run())
}

func TestIDDependsOnContentAndModeOnly(t *testing.T) {
	v := newVault(t)
	f := files{"a": "1", "d/b": "2", "l": "-> a"}
	want := f.take(t, newVault(t))
	root := files{".git/HEAD": "x", "d/.reckon-staging-1": "x"}.in(f.in(t.TempDir()))
	check(os.Mkdir(filepath.Join(root, "empty"), 0o755))
	check(syscall.Mkfifo(filepath.Join(root, "pipe"), 0o644))
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			if got, err := v.Take(t.Context(), root); got != want {
				t.Errorf("Take = %s, %v; want %s", got, err, want)
			}
		})
	}
	wg.Wait()
	check(os.Chmod(filepath.Join(root, "d/b"), 0o600))
	if got := must(v.Changed(want, must(v.Take(t.Context(), root)))); !slices.Equal(got, []string{"d/b"}) {
		t.Errorf("changed: %q", got)
	}
}

// takeCached takes snapshots until the stat cache holds a file of the top directory.
func takeCached(t testing.TB, v *Vault, root string) string {
	for {
		if id := must(v.Take(t.Context(), root)); len(v.loadCache(text.Digest(root)).Dirs[""].Files) > 0 {
			return id
		}
	}
}

func TestEditThatKeepsSizeAndTimeIsSeen(t *testing.T) {
	v := newVault(t)
	root := files{"a": "start"}.in(t.TempDir())
	last := takeCached(t, v, root)
	name := filepath.Join(root, "a")
	when := must(os.Stat(name)).ModTime()
	for i := range 30 {
		check(os.WriteFile(name, fmt.Appendf(nil, "%5d", i), 0o644))
		check(os.Chtimes(name, when, when))
		id := must(v.Take(t.Context(), root))
		if id == last {
			t.Fatalf("edit %d was missed", i)
		}
		last = id
	}
}

func TestIgnoresWhatGitIgnores(t *testing.T) {
	f := files{
		".gitignore":     "\ufeff*.log\r\n!keep.log\n\n# x\n/top\nbuild/\ndoc/**\n!doc/kept\n**/deep/z\na/**/b\n{x,y}\n\\#hash\n[!k]q\ntrail  \nsp\\ \n[\n",
		"sub/.gitignore": "!*.log\n/own\nin/ner\n", "venv/.gitignore": "*\n",
	}
	for name := range strings.SplitSeq("x.log,keep.log,sub/y.log,top,sub/top,build/o,sub/build,build/keep.log,doc/a,doc/kept,doc/d/e,"+
		"deep/z,m/deep/z,a/b,a/m/n/b,a/c,x,#hash,kq,jq,trail,sp ,sp,own,sub/own,sub/m/own,sub/in/ner,venv/lib,[", ",") {
		f[name] = "."
	}
	v := newVault(t)
	root := f.in(t.TempDir())
	git(t, root, "", "init", "-q")
	want := strings.Split(strings.TrimSuffix(git(t, root, "", "ls-files", "-zo", "--exclude-standard"), "\x00"), "\x00")
	got := must(v.Changed(files{}.take(t, v), must(v.Take(t.Context(), root))))
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-git +snapshot):\n%s", diff)
	}
}

func TestIgnoreRulesOverALimitAreRefused(t *testing.T) {
	for _, lines := range []int{3000, 1 << 18, MaxFileBytes / 4} {
		root := files{"sub/.gitignore": strings.Repeat("*[z]\n", lines), "sub/a": ""}.in(t.TempDir())
		_, err := newVault(t).Take(t.Context(), root)
		if !errors.Is(err, ErrTooLarge) || !strings.Contains(err.Error(), "sub/.gitignore") {
			t.Errorf("%d lines: got %v", lines, err)
		}
	}
}

func TestWorkspaceOverALimitIsRefused(t *testing.T) {
	v := newVault(t)
	v.maxFiles = 2
	v.maxBytes = 10
	for _, f := range []files{{"a": "", "b": "", "c": ""}, {"d/a": "eleven byte"}} {
		root := f.in(t.TempDir())
		dest := t.TempDir()
		if _, err := v.Take(t.Context(), root); !errors.Is(err, ErrTooLarge) {
			t.Errorf("Take: %v", err)
		}
		if _, err := v.Copy(t.Context(), root, filepath.Join(dest, "copy")); !errors.Is(err, ErrTooLarge) {
			t.Errorf("Copy: %v", err)
		}
		files{}.expect(t, dest)
	}
}

func TestPatchAndRestoreTurnAnyTreeIntoAnyOther(t *testing.T) {
	v := newVault(t)
	rapid.Check(t, func(rt *rapid.T) {
		before := anyFiles.Draw(rt, "before")
		after := anyFiles.Draw(rt, "after")
		root := before.in(t.TempDir())
		from := must(v.Take(t.Context(), root))
		to := after.take(t, v)
		git(rt, root, string(must(v.Patch(from, to))), "apply", "--allow-empty")
		after.expect(rt, root)
		for range 2 {
			check(v.Restore(t.Context(), root, from))
			before.expect(rt, root)
		}
	})
}

func TestPatchOfScatteredEditsApplies(t *testing.T) {
	v := newVault(t)
	before := files{}
	after := files{}
	for gap := 1; gap < 12; gap++ {
		name := fmt.Sprint(gap)
		for i := range 60 {
			line := fmt.Sprintln(i)
			before[name] += line
			if i%gap == 0 {
				line = []string{"", "new\n", line + "more\n"}[i/gap%3]
			}
			after[name] += line
		}
	}
	root := before.in(t.TempDir())
	from := before.take(t, v)
	moded := after.in(t.TempDir())
	git(t, root, string(must(v.Patch(from, must(v.Take(t.Context(), moded))))), "apply")
	after.expect(t, root)

	from = must(v.Take(t.Context(), root))
	check(os.Chmod(filepath.Join(moded, "1"), 0o755))
	git(t, root, string(must(v.Patch(from, must(v.Take(t.Context(), moded))))), "apply")
	if mode := must(os.Stat(filepath.Join(root, "1"))).Mode(); mode&0o100 == 0 {
		t.Errorf("mode is %v", mode)
	}
}

func TestRestoreSparesIgnoredAndOversizedFiles(t *testing.T) {
	v := newVault(t)
	f := files{".gitignore": ".env\n", ".env": "secret", "a": "1", "venv/.gitignore": "*", "venv/lib": "x"}
	root := f.in(t.TempDir())
	big := "big"
	id := must(v.Take(t.Context(), root))
	files{".gitignore": "a\nnew\n", "a": "2", "new": "x", big: ""}.in(root)
	check(os.Truncate(filepath.Join(root, big), MaxFileBytes+1))
	if patch := string(must(v.Patch(id, must(v.Take(t.Context(), root))))); !strings.HasPrefix(patch, "# left out") || strings.Contains(patch, "deleted") {
		t.Errorf("patch:\n%s", patch)
	}
	check(v.Restore(t.Context(), root, id))
	if err := os.Remove(filepath.Join(root, big)); err != nil {
		t.Error(err)
	}
	f.expect(t, root)
}

func TestRestoreDoesNotWriteThroughALink(t *testing.T) {
	v := newVault(t)
	f := files{"d/a": "mine"}
	outside := files{"a": "theirs"}
	root := f.in(t.TempDir())
	elsewhere := outside.in(t.TempDir())
	id := must(v.Take(t.Context(), root))
	check(v.Restore(t.Context(), files{"d": "-> " + elsewhere}.in(root), id))
	f.expect(t, root)
	outside.expect(t, elsewhere)
}

func TestDamageIsNamedAndChangesNothing(t *testing.T) {
	v := newVault(t)
	now := files{"a": "x", "b": "y"}
	id := files{"a": "1", "b": "2"}.take(t, v)
	root := now.in(t.TempDir())
	check(os.WriteFile(v.path(blobs, text.Digest("2")), []byte("3"), 0o600))
	check(os.WriteFile(v.path(caches, text.Digest(root)), []byte("torn write"), 0o600))
	if err := v.Restore(t.Context(), root, id); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("Restore: %v", err)
	}
	for _, id := range []string{"", "../x", text.Digest("never taken")} {
		if err := v.Restore(t.Context(), root, id); !errors.Is(err, ErrNotFound) {
			t.Errorf("Restore(%q): %v", id, err)
		}
	}
	now.expect(t, root)
}

func TestCollectFreesOnlyWhatNothingNeeds(t *testing.T) {
	v := newVault(t)
	kept := files{"d/a": "kept"}
	dropped := files{"a": "dropped"}
	copied := files{"a": "copied"}
	keep := []string{kept.take(t, v)}
	root := dropped.in(t.TempDir())
	droppedID := takeCached(t, v, root)
	base := must(v.Copy(t.Context(), copied.in(t.TempDir()), filepath.Join(t.TempDir(), "copy")))
	if freed := must(v.Collect(nil, time.Hour, false)); freed != 0 {
		t.Errorf("freed %d bytes of young snapshots", freed)
	}
	if dry, freed := must(v.Collect(keep, 0, true)), must(v.Collect(keep, 0, false)); dry != freed || freed == 0 {
		t.Errorf("a dry run promised %d bytes, and %d were freed", dry, freed)
	}
	if _, err := v.Changed(droppedID, base); !errors.Is(err, ErrNotFound) {
		t.Errorf("the dropped snapshot: %v", err)
	}
	// The stat cache must not vouch for objects that have gone.
	for id, want := range map[string]files{keep[0]: kept, base: copied, must(v.Take(t.Context(), root)): dropped} {
		dir := t.TempDir()
		check(v.Restore(t.Context(), dir, id))
		want.expect(t, dir)
	}
}

func BenchmarkTakeUnchanged(b *testing.B) {
	for _, count := range []int{5, 10_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			f := files{".gitignore": "*.log\n*.o\n*.py[co]\n/bin\nnode_modules/\n.env\ndist/**\n"}
			for i := range count {
				f[fmt.Sprintf("p%d/q%d/file%d.go", i/500, i/20, i)] = fmt.Sprintln(i)
			}
			v := newVault(b)
			root := commitAll(b, f.in(b.TempDir()))
			began := time.Now()
			takeCached(b, v, root)
			first := time.Since(began)
			time.Sleep(time.Second) // until neither git nor the vault finds the files racy
			must(v.Take(b.Context(), root))
			git(b, root, "", "status", "--porcelain")
			var status time.Duration
			for b.Loop() {
				must(v.Take(b.Context(), root))
				b.StopTimer()
				began := time.Now()
				git(b, root, "", "status", "--porcelain")
				status += time.Since(began)
				b.StartTimer()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(status), "x-git-status")
			b.ReportMetric(first.Seconds(), "s-first")
		})
	}
}
