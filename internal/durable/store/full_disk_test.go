package store

import (
	"crypto/rand"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/system/disk/disktest"
)

func TestFullDiskIsAnOutageThatPasses(t *testing.T) {
	t.Parallel()
	small := disktest.Mount(t)
	s := open(t, filepath.Join(small.Dir, "store.db"))
	content := []byte(strings.Repeat(rand.Text(), 1<<15))
	put := func(tx *Tx) error {
		tx.PutArtifact("session", content)
		return nil
	}
	free := small.Fill()
	if err := s.Write(t.Context(), put); !errors.Is(err, ErrUnavailable) {
		t.Errorf("on a full disk: %v, want an outage", err)
	}
	free()
	expect.NoError(t, s.Write(t.Context(), put))
}
