//go:build linux && live

package remote_test

import (
	"context"
	"crypto/rand"
	"os"
	"testing"
	"time"

	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/workspace/e2b"
	"github.com/reckon/reckon/internal/workspace/remote"
)

// TestLiveE2B spends a little sandbox time on the account of $E2B_API_KEY.
func TestLiveE2B(t *testing.T) {
	if os.Getenv("E2B_API_KEY") == "" {
		t.Skip("set E2B_API_KEY to try hosted E2B")
	}
	provider, err := e2b.New(e2b.Config{Template: os.Getenv("RECKON_TEST_E2B_TEMPLATE")})
	expect.NoError(t, err)
	const lease = 5 * time.Minute
	open := func(t *testing.T, metadata map[string]string) *world {
		id, err := provider.Create(t.Context(), metadata, lease)
		expect.NoError(t, err)
		t.Cleanup(func() { expect.NoError(t, provider.Kill(context.WithoutCancel(t.Context()), id)) })
		files, err := remote.Open(t.Context(), provider.Open(id), remote.Options{})
		expect.NoError(t, err)
		return &world{Workspace: files, t: t, id: id}
	}

	t.Run("lifecycle", func(t *testing.T) {
		metadata := map[string]string{"reckon-test": rand.Text()}
		w := open(t, metadata)
		eventually(t, "the sandbox is listed", func() bool {
			time.Sleep(time.Second) // The API has a rate limit.
			listed, err := provider.List(t.Context(), metadata)
			return err == nil && len(listed) == 1 && listed[0].ID == w.id
		})
		w.start("j", "sleep 3; echo resumed")
		expect.NoError(t, provider.Pause(t.Context(), w.id))
		expect.NoError(t, provider.Resume(t.Context(), w.id, lease))
		expect.NoError(t, provider.Renew(t.Context(), w.id, lease))
		if got := w.wait("j"); got.Output != "resumed\n" {
			t.Errorf("status %+v", got)
		}
	})
}
