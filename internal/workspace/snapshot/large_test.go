package snapshot

import (
	"os"
	"path/filepath"
	"testing"
)

func TestFileThatIsMostlyHolesIsNotStoredForAMerge(t *testing.T) {
	v := newVault(t)
	root := files{"sparse": ""}.in(t.TempDir())
	check(os.Truncate(filepath.Join(root, "sparse"), 2*maxHoleBytes))
	if must(v.TakeWithLarge(t.Context(), root)) != must(v.Take(t.Context(), root)) {
		t.Error("its content is in the snapshot")
	}
}
