package prompt_test

import (
	"context"
	"errors"
	"syscall"
	"testing"

	"github.com/reckon/reckon/internal/models/prompt"
	"github.com/reckon/reckon/internal/workspace"
)

// faulty cannot read one file.
type faulty struct {
	workspace.Files
	name string
}

func (f faulty) Resolve(ctx context.Context, name string) (string, error) {
	if name == f.name {
		return "", syscall.EIO
	}
	return f.Files.Resolve(ctx, name)
}

func TestGuideThatCannotBeReadCostsNoOther(t *testing.T) {
	files := faulty{Files: tree(t, map[string]string{"AGENTS.md": "root", "a/AGENTS.md": "lost", "a/b/AGENTS.md": "near"}), name: "a/AGENTS.md"}
	got, err := prompt.Guides(t.Context(), files, []string{"a/b/c"}, nil, 2000)
	if len(got) != 2 || !errors.Is(err, syscall.EIO) {
		t.Errorf("got %v, %v", got, err)
	}
}
