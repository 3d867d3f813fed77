//go:build linux

package sandbox_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/core/dispatch/calltest"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/wire"
)

func TestLostCreateIsAdoptedOnlyOnTheProvidersWord(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	c.DropCreateReplies(1)
	reveal := c.DelayListing()
	w := c.worker(calltest.Obey)
	r := w.Start(remotely("", "$ echo adopted"))
	create := r.Await(agent.PendingSandbox)
	ours := c.only()
	if len(create.Candidates) > 0 {
		t.Errorf("candidates before any is listed: %v", create.Candidates)
	}
	reveal()
	if shown := c.tend(w).Pending; len(shown) != 1 || !slices.Equal(shown[0].Candidates, []string{ours.ID}) {
		t.Errorf("the owner shows %+v", shown)
	}
	if signals := w.Cluster.Signals(); !slices.Contains(signals, "wake "+r.ID) {
		t.Errorf("the run did not hear of the candidate: %q", signals)
	}

	stale := create
	stale.Digest = "0123456789abcdef"
	calltest.Refused(t, adopt(r, stale, ours.ID), agent.CodeStaleDigest)
	otherCreation := maps.Clone(ours.Metadata)
	otherCreation["reckon_creation"] = "another"
	foreign := c.plant(otherCreation)
	killed := c.plant(ours.Metadata)
	calltest.Check(t, c.api.Kill(t.Context(), killed))
	calltest.Check(t, c.api.Pause(t.Context(), ours.ID))
	for _, id := range []string{foreign, killed, ours.ID, "../none"} {
		calltest.Refused(t, adopt(r, create, id), agent.CodeConflict)
	}
	if asked := len(w.Model.Requests()); asked > 0 {
		t.Errorf("the model was asked %d times before the adoption", asked)
	}

	calltest.Check(t, c.api.Resume(t.Context(), ours.ID, time.Hour))
	calltest.Accepted(t, adopt(r, create, ours.ID))
	calltest.Contains(t, "the answer", r.End(agent.Succeeded).Text, "adopted")
	if live := c.Live(); len(live) != 1 || live[0].ID != foreign {
		t.Errorf("left are %+v", live)
	}
	c.wantMade(3)
}

// creating is a provider whose creates end as a test says, without making anything.
type creating struct {
	agent.SandboxProvider
	err   error
	calls atomic.Int32
}

func (p *creating) Create(context.Context, map[string]string, time.Duration) (string, error) {
	p.calls.Add(1)
	return "", p.err
}

func TestOnlyARejectionProvesThatNoSandboxWasMade(t *testing.T) {
	t.Parallel()
	for name, err := range map[string]error{
		"no id":              nil,
		"a definite failure": agent.ErrFailed,
		"busy, and no proof": agent.ErrSandboxBusy,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			provider := &creating{SandboxProvider: newCloud(t).api, err: err}
			r := workerOn(t, provider, calltest.Obey, config.Config{}).Start(remotely("", "nothing"))
			r.Await(agent.PendingSandbox)
			create := r.Await(agent.PendingSandbox)
			calltest.Refused(t, coretest.Decide(r, wire.SignalReconcile, calltest.Verdict(create, agent.VerdictNotApplied)), agent.CodeMalformed)
			if n := provider.calls.Load(); n != 1 {
				t.Errorf("the create was sent %d times", n)
			}
		})
	}
}

// ownerless is a cluster that cannot start a sandbox's owner.
type ownerless struct{ task.Cluster }

func (ownerless) Tend(context.Context, wire.TendInput) error {
	return errors.New("the namespace is full")
}

func TestNoSandboxIsMadeThatWouldHaveNoOwner(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	w := c.worker(calltest.Obey)
	w.Engine.Sandboxes.Cluster = ownerless{w.Cluster}
	r := w.Start(remotely("", "nothing"))
	_, err := calltest.Dispatch(w, r, r.Opened.Calls[0], 1)
	calltest.Contains(t, "the error", fmt.Sprint(err), "sandbox_busy", "the namespace is full")
	c.wantMade(0)
}

func TestSandboxOfAnUndecidedCreateIsNoOrphanUntilThatIsAbandoned(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	c.DropCreateReplies(1)
	w := c.worker(calltest.Obey)
	r := w.Start(remotely("s", "nothing"))
	create := r.Await(agent.PendingSandbox)
	if orphans, err := w.Engine.Sandboxes.KillOrphans(t.Context(), "e2b", false); len(orphans) > 0 || err != nil {
		t.Fatalf("got %+v, %v", orphans, err)
	}
	calltest.Accepted(t, coretest.Decide(r, wire.SignalReconcile, calltest.Verdict(create, agent.VerdictAbandon)))
	r.End(agent.Unknown)
	c.wantState("running")

	c.FailKills(1)
	orphans, err := w.Engine.Sandboxes.KillOrphans(t.Context(), "e2b", false)
	if err != nil || len(orphans) != 1 || orphans[0].Killed || orphans[0].Error == "" {
		t.Errorf("a kill that failed gave %+v, %v", orphans, err)
	}
	_, err = w.Engine.Sandboxes.KillOrphans(t.Context(), "e2b", false)
	calltest.Check(t, err)
	c.wantState("killed")
}

// unfiltered is a provider that lists every sandbox, whatever it is asked for.
type unfiltered struct{ agent.SandboxProvider }

func (p unfiltered) List(ctx context.Context, _ map[string]string) ([]agent.SandboxInfo, error) {
	return p.SandboxProvider.List(ctx, nil)
}

func TestOrphansAreKnownByTheirLabelsThoughAProviderListsTooMany(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	w := workerOn(t, unfiltered{c.api}, calltest.Obey, config.Config{})
	w.Run(remotely("s", "nothing"), agent.Succeeded)
	twin := c.plant(c.only().Metadata)
	c.plant(map[string]string{"reckon_store": "another"})
	c.plant(nil)
	_, err := w.Engine.Sandboxes.KillOrphans(t.Context(), "e2b", false)
	calltest.Check(t, err)
	for _, box := range c.Sandboxes() {
		if (box.State == "killed") != (box.ID == twin) {
			t.Errorf("the sandbox with the labels %v is %s", box.Metadata, box.State)
		}
	}
}
