package run

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/core/site"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/wire"
)

// ToolCall gives a tool the means that the run allows it. at is nil outside the workspace.
func (r *Run) ToolCall(key string, attempt int, arguments []byte, at site.Site) tools.Call {
	request := r.Plan.Request
	return tools.Call{
		Call:      agent.Call{Key: key, RunID: r.Task.WorkflowID, Scope: request.Scope, Metadata: maps.Clone(request.Metadata)},
		Attempt:   attempt,
		Arguments: arguments,
		Files:     at,
		Jobs:      at,
		Seen: func(ctx context.Context, file string) (string, error) {
			return store.GetOne(ctx, r.Store, func(tx *store.Tx) string { return tx.Seen(r.Plan.Session, file) })
		},
		OwnsJob: func(ctx context.Context, id string) (bool, error) {
			return store.Get(ctx, r.Store, func(tx *store.Tx) bool { return tx.OwnsJob(r.Key, id) })
		},
		RunningJobs:  r.runningJobs,
		Offers:       r.Plan.Offers,
		MayName:      func(file string) bool { return plan.MayName(r.Rules(), file) },
		SaveArtifact: r.saveText,
		SaveMedia:    r.saveMedia,
		LoadArtifact: r.Artifact,
	}
}

func (r *Run) runningJobs(ctx context.Context) ([]string, error) {
	return store.Get(ctx, r.Store, func(tx *store.Tx) (ids []string) {
		for _, running := range tx.RunningJobs(r.Plan.Session) {
			if running.RunKey == r.Key {
				ids = append(ids, running.ID)
			}
		}
		return ids
	})
}

func (r *Run) saveText(ctx context.Context, content []byte) (string, error) {
	if len(content) > store.MaxArtifactBytes {
		return "", fmt.Errorf("%d bytes are over the limit of 16 MiB for an artifact", len(content))
	}
	return r.PutArtifact(ctx, []byte(r.Redact(string(content))))
}

// saveMedia refuses a file that holds a secret. Redaction would damage it, and a provider refuses
// a whole request for one damaged file.
func (r *Run) saveMedia(ctx context.Context, file chat.Media, content []byte) (chat.Media, error) {
	if raw := string(content); r.Redact(raw) != raw {
		return chat.Media{}, errors.New("it holds one of the worker's secrets")
	}
	id, err := r.PutArtifact(ctx, content)
	if err != nil {
		return chat.Media{}, err
	}
	file.Artifact = id
	file.Name = text.Line(r.Redact(file.Name), 255)
	return file, nil
}

// PutArtifact stores content in the run's session, as it is.
func (r *Run) PutArtifact(ctx context.Context, content []byte) (id string, err error) {
	err = r.Store.Write(ctx, func(tx *store.Tx) error {
		id = tx.PutArtifact(r.Plan.Session, content)
		return nil
	})
	return id, err
}

// Artifact loads an artifact of the run's session.
func (r *Run) Artifact(ctx context.Context, id string) (content []byte, err error) {
	err = r.Store.Read(ctx, func(tx *store.Tx) error {
		var found bool
		content, found = tx.FindArtifact(r.Plan.Session, id)
		if !found {
			return fmt.Errorf("this session has no artifact %q", id)
		}
		return nil
	})
	return content, err
}

// UncutText returns all of a result's text, of which the model may have been shown only the ends.
func (r *Run) UncutText(ctx context.Context, result tools.Result) (string, error) {
	if result.Uncut == "" {
		return result.Text, nil
	}
	return store.Get(ctx, r.Store, func(tx *store.Tx) string { return tx.UncutText(r.Plan.Session, result) })
}

// LiveText returns a function that shows growing text to watchers until ctx ends, or nil if the run does
// not stream. Offsets count redacted text.
func (r *Run) LiveText(ctx context.Context, about wire.Live) func(string) {
	if !r.Plan.Request.Stream {
		return nil
	}
	show := r.keeper.live.Open(ctx, r.Key, about)
	var mutex sync.Mutex
	var held string // an ending that could be the start of a secret
	return func(more string) {
		mutex.Lock()
		defer mutex.Unlock()
		var safe string
		safe, held = r.keeper.secrets.Redactor.Cut(held + more)
		show(safe)
	}
}
