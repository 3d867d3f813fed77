package workspace

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/reckon/reckon/internal/text"
)

type fataler interface {
	Helper()
	Fatal(...any)
}

func must(t fataler, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// tree makes a workspace in which each named file holds "old".
func tree(t *testing.T, names ...string) string {
	root := t.TempDir()
	plant(t, root, names...)
	return root
}

func plant(t fataler, root string, names ...string) {
	for _, name := range names {
		name = filepath.Join(root, name)
		must(t, os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte("old"), 0o644))
	}
}

// bound opens root with limits that have been through JSON, as a run's have.
func bound(t fataler, root string, writable []string, exact bool) *Local {
	limits, err := Bind(root, writable, exact)
	must(t, err)
	encoded, err := json.Marshal(limits)
	var pinned Limits
	must(t, err, json.Unmarshal(encoded, &pinned))
	local, err := Open(root, pinned)
	must(t, err)
	return local
}

func replace(name, old, next string) Write {
	w := Write{Path: name, Content: []byte(next), Staging: StagingPrefix + "test"}
	if old != "" {
		w.Before = text.Digest(old)
	}
	return w
}

// contents maps the regular files below dir to what they hold.
func contents(t fataler, dir string) map[string]string {
	found := map[string]string{}
	must(t, filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(name)
		found[strings.TrimPrefix(name, dir+"/")] = string(content)
		return err
	}))
	return found
}

func TestCleanKeepsPathsInsideTheRoot(t *testing.T) {
	for name, want := range map[string]string{
		"": ".", "./a//b/": "a/b", "a/../b": "b", "/w": ".", "/w/a": "a", "..a": "..a",
		"..": "", "a/../../w/a": "", "/w2/a": "", "/w/../x": "", "a\x00": "", strings.Repeat("a", 5000): "",
	} {
		if got, err := Clean("/w", name); got != want || (err != nil) != (want == "") {
			t.Errorf("Clean(%.20q) = %q, %v; want %q", name, got, err, want)
		}
	}
}

func TestResolveFollowsLinksOnlyInside(t *testing.T) {
	root := tree(t, "a/b/f")
	for name, target := range map[string]string{
		"deep": "a/b", "up": "deep/..", "abs": root + "/a", "dangling": "a/new",
		"out": "..", "absout": t.TempDir(), "loop": "loop",
	} {
		must(t, os.Symlink(target, filepath.Join(root, name)))
	}
	local := bound(t, root, nil, false)
	for name, want := range map[string]string{"deep/f": "a/b/f", "up/b": "a/b", "abs/x/y": "a/x/y", "dangling": "a/new"} {
		if got, err := local.Resolve(t.Context(), name); got != want {
			t.Errorf("Resolve(%q) = %q, %v; want %q", name, got, err, want)
		}
	}
	for name, want := range map[string]error{"out/x": ErrOutside, "absout": ErrOutside, "loop": syscall.ELOOP, "a/b/f/x": syscall.ENOTDIR} {
		if _, err := local.Resolve(t.Context(), name); !errors.Is(err, want) {
			t.Errorf("Resolve(%q): %v, want %v", name, err, want)
		}
	}
}

func TestWriteSetIsEnforced(t *testing.T) {
	root := tree(t, "a.md", "a.md2", "docs/x", "docs2/x")
	for _, test := range []struct {
		writable []string
		name     string
		want     error
	}{
		{nil, "new/deep/f", nil},
		{nil, "sub/.GIT/config", errGit},
		{[]string{}, "b", ErrReadOnly},
		{[]string{"."}, "c", nil},
		{[]string{"./docs"}, "docs/new/f", nil},
		{[]string{"out/"}, "out/f", nil},
		{[]string{"docs/"}, "docs2/y", ErrReadOnly},
		{[]string{"a.md"}, "a.md3", ErrReadOnly},
	} {
		err := bound(t, root, test.writable, false).Write(t.Context(), replace(test.name, "", "new"))
		if _, written := contents(t, root)[test.name]; !errors.Is(err, test.want) || written != (test.want == nil) {
			t.Errorf("%q under %q: %v, written %t; want %v", test.name, test.writable, err, written, test.want)
		}
	}
}

func TestBindNamesWhatItRefuses(t *testing.T) {
	root := tree(t, "a", "A", "dir/f", "twin", "aux.txt", "dot.", "a:b", "e\u0301", ".git/config")
	must(t, os.Symlink("dir", root+"/link"), os.Link(root+"/twin", root+"/twin2"))
	for _, test := range []struct {
		writable string
		exact    bool
		want     string
	}{
		{"../x", false, "leaves"}, {"link/", false, "symbolic link"}, {"a/", false, "not a directory"}, {"a,", false, "empty"},
		{"missing", true, "no such file"}, {"dir", true, "directory"}, {"twin", true, "2 hard links"},
		{"a,A", true, "twice"}, {"./a", true, "relative path"}, {"e\u0301", true, "NFC"}, {".git/config", true, ".git"},
		{"aux.txt", true, "portable"}, {"dot.", true, "portable"}, {"a:b", true, "printable"},
	} {
		if _, err := Bind(root, strings.Split(test.writable, ","), test.exact); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("Bind(%q): %v, want %q", test.writable, err, test.want)
		}
	}
	if _, err := Bind(root, nil, true); err == nil {
		t.Error("exact was accepted with no list")
	}
}

func TestWriteKeepsModeAndOwner(t *testing.T) {
	root := tree(t, "f")
	owner := os.Getuid()
	if owner == 0 {
		owner = 1234
	}
	must(t, os.Chown(root+"/f", owner, -1), os.Chmod(root+"/f", 0o751))
	must(t, bound(t, root, nil, false).Write(t.Context(), replace("f", "old", "new")))
	info, err := os.Stat(root + "/f")
	must(t, err)
	if uid := info.Sys().(*syscall.Stat_t).Uid; info.Mode() != 0o751 || int(uid) != owner {
		t.Errorf("mode %v, owner %d", info.Mode(), uid)
	}
}

func TestWriteChecksAgainBeforeTheRename(t *testing.T) {
	for name, test := range map[string]struct {
		meddle func(root string, cancel func()) error
		want   map[string]string
	}{
		"edited": {
			func(root string, _ func()) error { return os.WriteFile(root+"/d/f", []byte("theirs"), 0) },
			map[string]string{"d/f": "theirs"},
		},
		"directory replaced": {
			func(root string, _ func()) error { defer plant(t, root, "d/f"); return os.Rename(root+"/d", root+"/e") },
			map[string]string{"d/f": "old", "e/f": "old"},
		},
		"canceled": {func(_ string, cancel func()) error { cancel(); return nil }, map[string]string{"d/f": "old"}},
	} {
		root := tree(t, "d/f")
		ctx, cancel := context.WithCancel(t.Context())
		err := bound(t, root, nil, false).write(ctx, []Write{replace("d/f", "old", "new")}, func() { must(t, test.meddle(root, cancel)) })
		cancel()
		if diff := cmp.Diff(test.want, contents(t, root)); diff != "" || err == nil || errors.Is(err, ErrUncertain) {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestExactFileCanBeWrittenAgainAndAgain(t *testing.T) {
	root := tree(t, "d/f")
	local := bound(t, root, []string{"d/f"}, true)
	must(t, local.Write(t.Context(), replace("d/f", "old", "one")), local.Write(t.Context(), replace("d/f", "one", "two")))
	if diff := cmp.Diff(map[string]string{"d/f": "two"}, contents(t, root)); diff != "" {
		t.Error(diff)
	}
}

// Every swap keeps the content, so that only the binding can notice it.
func TestExactRefusesSwaps(t *testing.T) {
	swaps := map[string]func(root string) error{
		"symlink":   func(r string) error { return errors.Join(os.Remove(r+"/d/f"), os.Symlink("g", r+"/d/f")) },
		"hard link": func(r string) error { return os.Link(r+"/d/f", r+"/twin") },
		"rename":    func(r string) error { return os.Rename(r+"/d/g", r+"/d/f") },
		"recreated": func(r string) error { defer plant(t, r, "d/f"); return os.Remove(r + "/d/f") },
		"removed":   func(r string) error { return os.Remove(r + "/d/f") },
		"ancestor": func(r string) error {
			return errors.Join(os.Rename(r+"/d", r+"/e"), os.Mkdir(r+"/d", 0o755), os.Rename(r+"/e/f", r+"/d/f"))
		},
	}
	for name, swap := range swaps {
		for _, when := range []string{"before", "after a write", "while staged"} {
			root := tree(t, "d/f", "d/g")
			local := bound(t, root, []string{"d/f", "d/g"}, true)
			meddle := func() { must(t, swap(root)) }
			if when == "after a write" {
				must(t, local.Write(t.Context(), replace("d/f", "old", "old")), local.Write(t.Context(), replace("d/g", "old", "old")))
			}
			if when != "while staged" {
				meddle()
				meddle = func() {}
			}
			if local.write(t.Context(), []Write{replace("d/f", "old", "new")}, meddle) == nil {
				t.Errorf("%s, %s: accepted", name, when)
			}
			for file, content := range contents(t, root) {
				if content != "old" {
					t.Errorf("%s, %s: %s was written", name, when, file)
				}
			}
		}
	}
}

func TestExactRefusesAFileThatWasEditedInPlace(t *testing.T) {
	for _, writtenBefore := range []bool{false, true} {
		root := tree(t, "f")
		local := bound(t, root, []string{"f"}, true)
		if writtenBefore {
			must(t, local.Write(t.Context(), replace("f", "old", "ours")))
		}
		must(t, os.WriteFile(root+"/f", []byte("theirs"), 0))
		refusal := local.Writable(t.Context(), "f")
		err := local.Write(t.Context(), replace("f", "theirs", "new"))
		if got := contents(t, root)["f"]; got != "theirs" || !errors.Is(err, ErrChanged) || !errors.Is(refusal, ErrChanged) {
			t.Errorf("written before: %t; the file holds %q: %v, %v", writtenBefore, got, refusal, err)
		}
	}
}

func TestBindingThatWasPinnedWithoutADigestStillAllowsWrites(t *testing.T) {
	local := bound(t, tree(t, "f"), []string{"f"}, true)
	local.limits.Exact[0].Digest = ""
	must(t, local.Write(t.Context(), replace("f", "old", "one")), local.Write(t.Context(), replace("f", "one", "two")))
}
