package gitignore

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// compareWithGit holds a tree's answers to those of git check-ignore.
func compareWithGit(t *testing.T, files map[string]string, paths []string) {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	root := t.TempDir()
	for dir, content := range files {
		if err := os.MkdirAll(filepath.Join(root, dir), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(root, dir, FileName), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	script := "git init -q --template= && git -c core.excludesFile= -c core.ignoreCase=false -c core.precomposeUnicode=false check-ignore -z --stdin"
	git := exec.CommandContext(t.Context(), "sh", "-c", script)
	git.Dir = root
	git.Stdin = strings.NewReader(strings.Join(paths, "\x00"))
	out, err := git.Output()
	if err != nil {
		t.Fatal(err)
	}
	byGit := map[string]bool{}
	for path := range strings.SplitSeq(string(out), "\x00") {
		byGit[path] = true
	}
	tree := NewTree(files)
	for _, path := range paths {
		if got, err := tree.Ignores(path); err != nil || got != byGit[path] {
			dir, _, _ := strings.Cut(path, "/")
			t.Errorf("%q under %q: got %t, %v, and git says %t", path, files[dir+"/"], got, err, byGit[path])
		}
	}
}

func TestNestedFilesAgreeWithGit(t *testing.T) {
	files := map[string]string{
		"":      "\ufeff*.log\r\n!keep.log\n\n# x\n/top\nout/\n!out/back\ndoc/**\n!doc/kept\n**/deep/z\na/**/b\n{x,y}\n\\#h\n\\!n\ntrail  \nsp\\ \nbs\\\\ \n[\n",
		"sub/":  "!*.log\n/own\nin/ner\n",
		"out/":  "!*\n",
		"venv/": "*\n",
	}
	compareWithGit(t, files, strings.Split(`x.log|keep.log|sub/y.log|top|sub/top|out/back|sub/out|sub/out/f|doc/a|doc/kept|doc/d/e|`+
		`deep/z|m/deep/z|a/b|a/m/n/b|a/c|x|{x,y}|#h|!n|trail|sp |sp|bs\|bs\ |own|sub/own|sub/m/own|sub/in/ner|venv/lib|[`, "|"))
}

func TestPatternsAgreeWithGit(t *testing.T) {
	patterns := strings.Fields(`[[:digit:]] [![:alpha:]] [[:punct:]a] [[:nope:]] [[:a] []] []a] [!]] [a-] [b-a] [a\-c] [--0] [\]]
		a[/]b a[!x]b /a[.-0]b /a?b ? ?? é [é][é] ***/b a/*** a/**/ /** **/ a\ \a {a,b} *{* a/**b **a/b / ! !/ a//b`)
	pieces := strings.Fields(`a b a b / / * * /**/ **/ ? [ab] [!a] [ ] - \ { é`)
	random := rand.New(rand.NewPCG(1, 2))
	for len(patterns) < 600 {
		var pattern string
		for range 1 + random.IntN(5) {
			pattern += pieces[random.IntN(len(pieces))]
		}
		// Versions of git differ on a ** that follows a pattern's plain beginning, as in a**/b.
		if at := strings.IndexAny(pattern, special); at > 0 && pattern[at-1] != '/' && strings.HasPrefix(pattern[at:], "**") {
			continue
		}
		patterns = append(patterns, pattern)
	}
	files := map[string]string{}
	var paths []string
	for i, pattern := range patterns {
		dir := fmt.Sprintf("d%d/", i)
		files[dir] = pattern
		for name := range strings.FieldsSeq(`a b c 1 - ] [ \ { {a,b} é aé ab ba a.b a/a a/b b/a ab/b a/ab a/a/b b/a/b/a`) {
			paths = append(paths, dir+name)
		}
	}
	compareWithGit(t, files, paths)
}

func TestRulesOverALimitAreRefused(t *testing.T) {
	half := strings.Repeat("*[z]\n", maxGlobBytes/8+1)
	for name, c := range map[string]struct {
		files map[string]string
		want  error
	}{
		"a large file":            {map[string]string{"": strings.Repeat("#", MaxFileBytes+1)}, ErrTooLarge},
		"too many rules":          {map[string]string{"": strings.Repeat("x\n", maxRules+1)}, ErrTooLarge},
		"globs that add up":       {map[string]string{"": half, "a/": half}, ErrTooLarge},
		"globs side by side":      {map[string]string{"a/": half, "b/": half}, nil},
		"many plain rules":        {map[string]string{"": strings.Repeat("*.suffix\n/some/path\n", maxRules/2)}, nil},
		"in an ignored directory": {map[string]string{"": "a/", "a/": half + half}, nil},
	} {
		if _, err := NewTree(c.files).Ignores("a/file"); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func FuzzLastRuleWins(f *testing.F) {
	f.Add("*.o\n!keep.o\n/out/\nlib/**\n", "lib/a/keep.o")
	f.Add(`\{a,b\}`+"\n"+`\\{a,b}\ `+"\n[![:digit:]\xff-]", "{a,b}")
	f.Fuzz(func(t *testing.T, content, file string) {
		if !fs.ValidPath(file) {
			return
		}
		_, _ = NewTree(map[string]string{"": content}).Ignores(file) // it must only not panic
		if ignored, _ := NewTree(map[string]string{"": content + "\n!*"}).Ignores(file); ignored {
			t.Fatalf("after %q the last rule does not win for %q", content, file)
		}
	})
}

// BenchmarkCostliestRules judges one name by as many globs as the limits allow, each of which must be run.
func BenchmarkCostliestRules(b *testing.B) {
	tree := NewTree(map[string]string{"": strings.Repeat("*[z]\n", maxGlobBytes/4)})
	for b.Loop() {
		if _, err := tree.Ignores("an_ordinary_name_test.go"); err != nil {
			b.Fatal(err)
		}
	}
}
