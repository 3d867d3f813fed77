package sandbox

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/workspace/remote"
)

// hangingSandbox lets its workspace be opened. No later script ends, as git does not on a FIFO
// named .gitignore.
type hangingSandbox struct {
	agent.Sandbox
	opened bool
}

func (s *hangingSandbox) Run(ctx context.Context, _ string) (result agent.ScriptResult, err error) {
	if !s.opened {
		s.opened = true
		return result, nil
	}
	<-ctx.Done()
	return result, ctx.Err()
}

func TestGitThatHangsDoesNotKeepARunFromEnding(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		activity, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		hanging, err := remote.Open(activity, &hangingSandbox{}, remote.Options{})
		if err != nil {
			t.Fatal(err)
		}
		_, err = remoteSite{hanging}.Patch(activity, "")
		if !errors.Is(err, context.DeadlineExceeded) || activity.Err() != nil {
			t.Errorf("collecting the changes ended with %v, and its activity with %v", err, activity.Err())
		}
	})
}
