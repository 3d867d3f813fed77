package sandbox

import (
	"context"
	"errors"
	"maps"
	"time"

	"go.uber.org/zap"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/store"
)

const (
	// repeatsAtOnce is how often the worker that lost an answer asks for it again.
	repeatsAtOnce = 3
	// keyLifetime is how long a provider is trusted to remember a key. E2B does not say.
	keyLifetime = 10 * time.Minute
)

// keyed is a provider that makes one sandbox for one key, however often it is asked.
type keyed interface {
	CreateWithKey(ctx context.Context, key string, metadata map[string]string, lease time.Duration) (string, error)
	// AskAgain returns the key's sandbox. Its errors prove nothing.
	AskAgain(ctx context.Context, key string, metadata map[string]string, lease time.Duration) (string, error)
}

// send creates a sandbox. If the answer is lost, it asks for that again where the provider allows.
func (m *Manager) send(ctx context.Context, service agent.SandboxProvider, box store.Sandbox) (string, error) {
	withKeys, takesKeys := service.(keyed)
	if !takesKeys {
		return service.Create(ctx, maps.Clone(box.Metadata), m.lease())
	}
	id, err := withKeys.CreateWithKey(ctx, box.Metadata[labelCreation], maps.Clone(box.Metadata), m.lease())
	if err == nil || errors.Is(err, agent.ErrRejected) {
		return id, err
	}
	for range repeatsAtOnce {
		if id, found := m.askAgain(ctx, service, box); found {
			return id, nil
		}
	}
	return "", err
}

// askAgain returns the sandbox of a create whose answer was lost, if the provider can tell.
func (m *Manager) askAgain(ctx context.Context, service agent.SandboxProvider, box store.Sandbox) (id string, found bool) {
	withKeys, takesKeys := service.(keyed)
	if !takesKeys || !box.Keyed || box.Binding != service.Binding() || time.Since(box.Charged) > keyLifetime {
		return "", false
	}
	id, err := withKeys.AskAgain(ctx, box.Metadata[labelCreation], maps.Clone(box.Metadata), m.lease())
	if err != nil {
		m.Log.Info("a lost create was not settled by its key", zap.String("session", box.Session), m.Secrets.LogField(err))
		return "", false
	}
	// A service that has its keys switched off has now made two. One that is missed here is an orphan, for the sweep.
	twins, err := m.candidates(ctx, box)
	for _, twin := range twins {
		if twin != id {
			m.Log.Warn("the provider made two sandboxes for one key, and the unused one is killed", zap.String("sandbox", twin))
			err = errors.Join(err, service.Kill(ctx, twin))
		}
	}
	if err != nil {
		m.Log.Info("a create's twins are left to the sweep", zap.String("session", box.Session), m.Secrets.LogField(err))
	}
	return id, true
}
