package engine

import (
	"context"
	"fmt"

	"github.com/reckon/reckon/internal/store"
)

func (r *run) saveArtifact(ctx context.Context, content []byte) (string, error) {
	if len(content) > store.MaxArtifactBytes {
		return "", fmt.Errorf("%d bytes are over the limit of 16 MiB for an artifact", len(content))
	}
	return r.keep(ctx, []byte(r.Redact(string(content))))
}

// keep stores content as it is.
func (r *run) keep(ctx context.Context, content []byte) (id string, err error) {
	err = r.Store.Write(ctx, func(tx *store.Tx) error {
		id = tx.PutArtifact(r.plan.Session, content)
		return nil
	})
	return id, err
}

func (e *Engine) loadArtifact(ctx context.Context, session, id string) (content []byte, err error) {
	err = e.Store.Read(ctx, func(tx *store.Tx) error {
		var found bool
		if content, found = tx.Artifact(session, id); !found {
			return fmt.Errorf("this session has no artifact %q", id)
		}
		return nil
	})
	return content, err
}
