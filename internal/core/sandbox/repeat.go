package sandbox

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/cenkalti/backoff/v5"
	"go.uber.org/zap"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/wire"
)

const (
	// maxRepeats is how often one create is sent again, by all workers together. A service that has
	// its keys switched off makes a sandbox each time.
	maxRepeats = 3
	// keyLifetime is how long a provider is trusted to remember a key. E2B does not say.
	keyLifetime = 10 * time.Minute
)

// keyed is a provider that makes one sandbox for one key, however often it is asked. Only E2B's is.
type keyed interface {
	CreateWithKey(ctx context.Context, key string, metadata map[string]string, lease time.Duration) (string, error)
	MayAskAgain() bool
	// AskAgain returns the key's sandbox. Its errors prove nothing, and wrap [agent.ErrSandboxBusy] if
	// it is worth asking later.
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
	if id, found := m.askAgain(ctx, service, box); found {
		return id, nil
	}
	return "", err
}

// askAgain returns the sandbox of a create whose answer was lost, if the provider can tell before ctx ends.
func (m *Manager) askAgain(ctx context.Context, service agent.SandboxProvider, box store.Sandbox) (id string, found bool) {
	withKeys, takesKeys := service.(keyed)
	if !takesKeys || !withKeys.MayAskAgain() || box.Binding != service.Binding() {
		return "", false
	}
	ask := func() (string, error) { return m.repeat(ctx, withKeys, box) }
	pauses := &backoff.ExponentialBackOff{InitialInterval: time.Second, Multiplier: 2, MaxInterval: 8 * time.Second}
	id, err := backoff.Retry(ctx, ask, backoff.WithBackOff(pauses))
	if err != nil {
		m.Log.Info("a lost create was not settled by its key", zap.String("session", box.Session), m.Secrets.LogField(err))
	}
	return id, err == nil
}

var errNoRepeat = errors.New("the create may not be sent again")

// repeat is one try of askAgain. It lists first, so an outage of the whole service uses up no repeat.
func (m *Manager) repeat(ctx context.Context, service keyed, box store.Sandbox) (string, error) {
	creation := box.Metadata[labelCreation]
	record, err := m.latest(ctx, box.Session)
	if err != nil {
		return "", err
	}
	if !mayRepeat(record, creation) {
		return "", backoff.Permanent(errNoRepeat)
	}
	made, err := m.candidates(ctx, box)
	if err != nil {
		return "", err
	}
	if len(made) > 1 {
		return "", backoff.Permanent(errors.New("the provider has made two sandboxes for one key"))
	}
	var counted bool
	err = m.change(ctx, &record, func(*store.Tx) {
		counted = mayRepeat(record, creation)
		if counted {
			record.Repeats++
			m.noteLease(&record)
		}
	})
	if err != nil || !counted {
		return "", errors.Join(err, errNoRepeat)
	}
	id, err := service.AskAgain(ctx, creation, maps.Clone(box.Metadata), m.lease())
	if errors.Is(err, agent.ErrSandboxBusy) && mayRepeat(record, creation) {
		return "", err
	}
	return id, backoff.Permanent(err)
}

// mayRepeat is false once the create is in doubt, since a person is then choosing among its sandboxes.
func mayRepeat(record store.Sandbox, creation string) bool {
	underWay := record.Phase == wire.PhaseCreating && record.Metadata[labelCreation] == creation
	return underWay && record.Keyed && record.Repeats < maxRepeats && time.Since(record.Charged) < keyLifetime
}

// killTwins kills what the repeats of a create have made beside the sandbox that the session has. One that
// is missed is left to the next upkeep, or to its lease.
func (m *Manager) killTwins(ctx context.Context, service agent.SandboxProvider, box store.Sandbox) {
	if box.Repeats == 0 {
		return
	}
	made, err := m.candidates(ctx, box)
	for _, twin := range made {
		if twin != box.ID {
			m.Log.Warn("the provider made two sandboxes for one key, and the unused one is killed", zap.String("sandbox", twin))
			err = errors.Join(err, service.Kill(ctx, twin))
		}
	}
	if err != nil {
		m.Log.Info("a create's twins could not be killed", zap.String("session", box.Session), m.Secrets.LogField(err))
	}
}
