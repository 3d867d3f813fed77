package snapshot

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

// files describes a directory. "-> x" is a link to x, and content that starts with "#!" is executable.
type files map[string]string

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func newVault(t testing.TB) *Vault { return must(Open(t.TempDir())) }

func (f files) in(dir string) string {
	for name, content := range f {
		name = filepath.Join(dir, name)
		check(os.MkdirAll(filepath.Dir(name), 0o755))
		check(os.RemoveAll(name))
		if target, ok := strings.CutPrefix(content, "-> "); ok {
			check(os.Symlink(target, name))
		} else if strings.HasPrefix(content, "#!") {
			check(os.WriteFile(name, []byte(content), 0o755))
		} else {
			check(os.WriteFile(name, []byte(content), 0o644))
		}
	}
	return dir
}

func (f files) take(t testing.TB, v *Vault) string {
	return must(v.Take(t.Context(), f.in(t.TempDir())))
}

func (f files) expect(t rapid.TB, dir string) {
	t.Helper()
	got := files{}
	check(filepath.Walk(dir, func(name string, info fs.FileInfo, err error) error {
		switch rel := must(filepath.Rel(dir, name)); {
		case err != nil:
			return err
		case rel == ".git":
			return fs.SkipDir
		case info.Mode()&fs.ModeSymlink != 0:
			got[rel] = "-> " + must(os.Readlink(name))
		case info.Mode().IsRegular():
			got[rel] = string(must(os.ReadFile(name)))
			if strings.HasPrefix(got[rel], "#!") != (info.Mode()&0o100 != 0) {
				t.Errorf("%q has mode %v", rel, info.Mode())
			}
		case strings.HasPrefix(rel, stagingPrefix):
			t.Errorf("%s was left behind", rel)
		}
		return nil
	}))
	if diff := cmp.Diff(f, got); diff != "" {
		t.Fatalf("files (-want +got):\n%s", diff)
	}
}

func git(t rapid.TB, dir, stdin string, args ...string) string {
	t.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=t", "-c", "user.email=t@localhost"}, args...)...)
	cmd.Dir = dir
	cmd.Stdin = strings.NewReader(stdin)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_CEILING_DIRECTORIES=" + filepath.Dir(dir)}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("git %q: %v\n%s\n%s", args, err, out, stdin)
	}
	return string(out)
}

func commitAll(t testing.TB, dir string) string {
	git(t, dir, "", "init", "-q")
	git(t, dir, "", "add", "-A")
	git(t, dir, "", "-c", "gc.auto=0", "commit", "-qm", "start")
	return dir
}

var (
	anyLine = rapid.SampledFrom([]string{"a\n", "b\n", "c\n", "d\n", "\n", "e\r\n", "-- x\n", "\\ y\n", "\xff\n"})
	anyText = rapid.Map(rapid.SliceOfN(anyLine, 0, 40), func(lines []string) string { return strings.Join(lines, "") })

	anyContent = rapid.OneOf(anyText, anyText,
		rapid.Map(anyText, func(s string) string { return s + "no newline" }),
		rapid.Map(anyText, func(s string) string { return "#!" + s }),
		rapid.Map(rapid.SliceOfN(rapid.Byte(), 0, 200), func(b []byte) string { return "\x00" + string(b) }),
		rapid.SampledFrom([]string{"", "-> a", "-> d", "-> ../nowhere"}))

	anyFiles = rapid.Custom(func(t *rapid.T) files {
		names := rapid.SampledFrom([]string{"a", "a/b", "a/b/c", "d/e", "d", "with space", "q\"\\\t\n", "é"})
		f := files(rapid.MapOf(names, anyContent).Draw(t, "files"))
		for name := range f {
			for dir := range parents(name) {
				delete(f, dir)
			}
		}
		return f
	})
)
