package files

import (
	"context"
	"errors"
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
	return tools.Call{Files: local, MayName: func(string) bool { return true }}
}

func TestSearchWithManyAlternativesEnds(t *testing.T) {
	stars := strings.Repeat("*,", 29) + "*"
	call := callOnFiles(t, map[string]string{"abcdefgh": "", "abzz": "", ".gitignore": strings.Repeat(`\{`+stars+`\}`, 12) + "x"})
	result, err := glob(t.Context(), call, globArgs{Pattern: strings.Repeat("{"+stars+"}", 12) + "zz"})
	if err != nil || strings.TrimSpace(result.Text) != "abzz" {
		t.Errorf("got %q, %v", result.Text, err)
	}
}

func TestGrepTakesAPatternOfUpTo16KiB(t *testing.T) {
	longest := strings.Repeat("ab", 8<<10-1) + "|z"
	call := callOnFiles(t, map[string]string{"line": "z"})
	result, err := grep(t.Context(), call, grepArgs{Pattern: longest, FilesOnly: true})
	if err != nil || !strings.Contains(result.Text, "line") {
		t.Errorf("got %q, %v", result.Text, err)
	}
	if _, err := grep(t.Context(), call, grepArgs{Pattern: longest + "a"}); err == nil {
		t.Error("a longer pattern was taken")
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
