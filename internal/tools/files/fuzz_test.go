package files

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/workspace"
)

func callOnFiles(t *testing.T, contents map[string]string) tools.Call {
	root := t.TempDir()
	for name, content := range contents {
		if err := os.WriteFile(filepath.Join(root, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	local, err := workspace.Open(root, workspace.Limits{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = local.Close() })
	return tools.Call{Files: local}
}

func TestSearchWithManyAlternativesEnds(t *testing.T) {
	stars := strings.Repeat("*,", 29) + "*"
	call := callOnFiles(t, map[string]string{"abcdefgh": "", "abzz": "", ".gitignore": strings.Repeat(`\{`+stars+`\}`, 12) + "x"})
	result, err := glob(t.Context(), call, globArgs{Pattern: strings.Repeat("{"+stars+"}", 12) + "zz"})
	if err != nil || strings.TrimSpace(result.Text) != "abzz" {
		t.Errorf("got %q, %v", result.Text, err)
	}
}

func TestGrepEndsWithItsContext(t *testing.T) {
	call := callOnFiles(t, map[string]string{"line": strings.Repeat("a", 4<<20)})
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if _, err := grep(ctx, call, grepArgs{Pattern: strings.Repeat("(.*a){1000}", 10) + "b"}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func FuzzGitignore(f *testing.F) {
	f.Add("*.o\n!keep.o\n/out/\nlib/**\n", "lib/a/keep.o")
	f.Add(`\{a,b\}`+"\n"+`\\{a,b}`, "{a,b}")
	f.Fuzz(func(t *testing.T, rules, file string) {
		parsed := parseGitignore([]byte(rules))
		for _, rule := range parsed {
			unescaped := strings.NewReplacer(`\\`, "", `\{`, "").Replace(rule.pattern)
			if strings.Contains(unescaped, "{") {
				t.Fatalf("%q gives %q, which has alternatives", rules, rule.pattern)
			}
		}
		if !fs.ValidPath(file) {
			return
		}
		parsed.below(t.Context(), ".")(file)
		if parseGitignore([]byte(rules+"\n!*")).below(t.Context(), ".")(file) {
			t.Fatalf("after %q the last rule does not win for %q", rules, file)
		}
	})
}
