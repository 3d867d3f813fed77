package workspace

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestNoWriteLandsOutsideTheWriteSet(t *testing.T) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		must(t, seed.Set("1"))
	}
	names := []string{"in", "in/f", "in/sub", "in/sub/f", "in/l", "in/l/f", "one", "no", "no/f", "l", "l/f", ".git/f", "../out", "../out/f"}
	landed := 0
	rapid.Check(t, func(rt *rapid.T) {
		base := tree(t, "w/in/f", "w/in/sub/f", "w/one", "w/no/f", "w/.git/f", "out/f")
		root := base + "/w"
		exact := rapid.Bool().Draw(rt, "exact")
		writable := []string{"in/", "one"}
		allowed := func(file string) bool { return file == "w/one" || strings.HasPrefix(file, "w/in/") }
		if exact {
			writable = []string{"in/f", "one"}
			allowed = func(file string) bool { return file == "w/one" || file == "w/in/f" }
		}
		local := bound(rt, root, writable, exact)
		defer local.Close()

		name := rapid.SampledFrom(names)
		// Many of these fail, and then merely leave the tree as it is.
		meddle := func() {
			for range rapid.IntRange(0, 2).Draw(rt, "changes") {
				from := filepath.Join(root, name.Draw(rt, "from"))
				to := filepath.Join(root, name.Draw(rt, "to"))
				relative, _ := filepath.Rel(filepath.Dir(to), from)
				switch rapid.SampledFrom([]string{"absolute", "relative", "hard", "rename"}).Draw(rt, "change") {
				case "absolute":
					_ = os.RemoveAll(to)
					_ = os.Symlink(from, to)
				case "relative":
					_ = os.RemoveAll(to)
					_ = os.Symlink(relative, to)
				case "hard":
					_ = os.Remove(to)
					_ = os.Link(from, to)
				case "rename":
					_ = os.Rename(from, to)
				}
			}
		}
		for step := range 8 {
			path := name.Draw(rt, "path")
			old, _ := ReadFile(t.Context(), local, path, 100)
			marker := fmt.Sprint("write ", step)
			err := local.write(t.Context(), []Write{replace(path, string(old), marker)}, func() {
				if rapid.Bool().Draw(rt, "while staged") {
					meddle()
				}
			})
			var holders []string
			for file, content := range contents(rt, base) {
				if content == marker {
					holders = append(holders, file)
				}
			}
			if err != nil && len(holders) > 0 || err == nil && (len(holders) != 1 || !slices.ContainsFunc(holders, allowed)) {
				rt.Fatalf("writing %s returned %v, and the content is in %q", path, err, holders)
			}
			landed += len(holders)
			meddle()
		}
	})
	if landed == 0 {
		t.Error("no write succeeded")
	}
}
