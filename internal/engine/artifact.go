package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/text"
)

func (r *run) saveArtifact(ctx context.Context, content []byte) (string, error) {
	if len(content) > store.MaxArtifactBytes {
		return "", fmt.Errorf("%d bytes are over the limit of 16 MiB for an artifact", len(content))
	}
	return r.keep(ctx, []byte(r.Redact(string(content))))
}

// saveMedia refuses a file that holds a secret. Redaction would damage it, and a provider refuses
// a whole request for one damaged file.
func (r *run) saveMedia(ctx context.Context, file chat.Media, content []byte) (chat.Media, error) {
	if raw := string(content); r.Redact(raw) != raw {
		return chat.Media{}, errors.New("it holds one of the worker's secrets")
	}
	id, err := r.keep(ctx, content)
	if err != nil {
		return chat.Media{}, err
	}
	file.Artifact = id
	file.Name = text.Line(r.Redact(file.Name), 255)
	return file, nil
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
