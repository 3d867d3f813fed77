package engine_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zaptest/observer"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/core/host"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/workspace/e2b"
	"github.com/reckon/reckon/testsuite"
)

var question = testsuite.Use("ask_user", `{"question": "Go on?"}`)

// peerOf starts a worker on another host, with the same store and the same Temporal.
func peerOf(t *testing.T, w *coretest.Worker, settings config.Config) *coretest.Worker {
	t.Helper()
	settings.Store = w.Options.Config.Store
	peer := coretest.NewWorker(t, nil, engine.Options{Config: settings})
	peer.Options.Cluster = w.Cluster
	peer.Restart()
	return peer
}

// lapse lets a duty's term run out, as when its holder has died.
func lapse(t *testing.T, holder *coretest.Worker, duty string) {
	t.Helper()
	holder.Check(holder.Engine.Store.Write(t.Context(), func(tx *store.Tx) error {
		expect.Equal(t, "the host has the duty", tx.TakeDuty(duty, holder.Engine.Host.ID, -time.Second), true)
		return nil
	}))
}

func isLive(w *coretest.Worker, r *coretest.Run) (live bool) {
	w.Read(func(tx *store.Tx) { live = tx.Run(r.Key).Live() })
	return live
}

// orphaned returns a worker, and the way to give it a child whose parent has been terminated.
func orphaned(t *testing.T) (*coretest.Worker, func() *coretest.Run) {
	w := coretest.NewWorker(t, testsuite.Script(testsuite.Use("delegate", `{"role": "aide", "task": "help", "background": true}`), question), engine.Options{})
	return w, func() *coretest.Run {
		parent := w.Start(agent.Request{Prompt: "lead", Roles: []agent.Role{{Name: "aide"}}})
		parent.Await(agent.PendingQuestion)
		parent.Terminate()
		return parent.Children()[0]
	}
}

func TestOneHostAtATimeSeesToTheTreesOfRuns(t *testing.T) {
	t.Parallel()
	first, newOrphan := orphaned(t)
	second := peerOf(t, first, config.Config{})
	sweeper := first.Engine.NewSweeper()
	first.Check(sweeper.Sweep(t.Context(), true))
	cancel := []string{"cancel " + newOrphan().ID}

	second.Sweep()
	expect.Equal(t, "signals from the host without the duty", first.Cluster.Signals(), nil)
	lapse(t, first, "runs")
	second.Sweep()
	expect.Equal(t, "signals once it has taken the duty over", first.Cluster.Signals(), cancel)
	first.Check(sweeper.Sweep(t.Context(), true))
	expect.Equal(t, "signals after the former holder's sweep", first.Cluster.Signals(), cancel)
}

func TestRestartedHostHasItsDutyBackAtOnce(t *testing.T) {
	t.Parallel()
	w, newOrphan := orphaned(t)
	w.Sweep()
	orphan := newOrphan()
	w.Restart()
	w.Sweep()
	expect.Equal(t, "signals", w.Cluster.Signals(), []string{"cancel " + orphan.ID})
}

// unreliable counts the questions about workflows, and fails them while it is down.
type unreliable struct {
	*coretest.Cluster
	asked atomic.Int32
	down  atomic.Bool
}

var errDown = errors.New("no answer from Temporal")

func (c *unreliable) IsOpen(ctx context.Context, record store.Run) (bool, error) {
	closed, err := c.HasClosed(ctx, record.ID)
	return !closed && err == nil, err
}

func (c *unreliable) HasClosed(ctx context.Context, id string) (bool, error) {
	c.asked.Add(1)
	if c.down.Load() {
		return false, errDown
	}
	return c.Cluster.HasClosed(ctx, id)
}

func restartUnreliably(w *coretest.Worker) *unreliable {
	cluster := &unreliable{Cluster: w.Cluster}
	w.Options.Cluster = cluster
	w.Restart()
	return cluster
}

func TestQuickSweepAsksTemporalNothing(t *testing.T) {
	t.Parallel()
	w, newOrphan := orphaned(t)
	cluster := restartUnreliably(w)
	sweeper := w.Engine.NewSweeper()
	w.Check(sweeper.Sweep(t.Context(), true))
	newOrphan()
	w.Check(sweeper.Sweep(t.Context(), false))
	expect.Equal(t, "questions", cluster.asked.Load(), 0)
	expect.Equal(t, "signals", w.Cluster.Signals(), nil)
}

func TestLiveRunsAreAuditedUntilThatHasSucceededOnceSinceTheStoreStarted(t *testing.T) {
	t.Parallel()
	w := coretest.NewWorker(t, testsuite.Script(question), engine.Options{})
	waiting := w.Start(agent.Request{Prompt: "go"})
	waiting.Await(agent.PendingQuestion)
	terminated := w.Start(agent.Request{Prompt: "go"})
	terminated.Await(agent.PendingQuestion)
	terminated.Terminate()
	cluster := restartUnreliably(w)
	sweeper := w.Engine.NewSweeper()

	cluster.down.Store(true)
	if err := sweeper.Sweep(t.Context(), true); !errors.Is(err, errDown) {
		t.Errorf("the sweep gave %v", err)
	}
	expect.Equal(t, "live while Temporal is down", []bool{isLive(w, waiting), isLive(w, terminated)}, []bool{true, true})

	cluster.down.Store(false)
	w.Check(sweeper.Sweep(t.Context(), true))
	expect.Equal(t, "live afterwards", []bool{isLive(w, waiting), isLive(w, terminated)}, []bool{true, false})

	cluster.asked.Store(0)
	w.Check(sweeper.Sweep(t.Context(), true))
	expect.Equal(t, "questions of a later sweep", cluster.asked.Load(), 0)
}

var startJob = testsuite.Script(testsuite.Use("run_command", `{"command": "sleep 60", "background": true}`), question)

func runningJobs(w *coretest.Worker, r *coretest.Run) (count int) {
	w.Read(func(tx *store.Tx) { count = len(tx.RunningJobs(tx.Run(r.Key).Session)) })
	return count
}

func TestTerminatedRunsJobIsStoppedByItsOwnHostWhoeverHasTheDuty(t *testing.T) {
	t.Parallel()
	w := coretest.NewWorker(t, startJob, engine.Options{})
	peer := peerOf(t, w, config.Config{})
	peer.Sweep()
	r := w.Start(w.InWorkspace("go"))
	r.Await(agent.PendingQuestion)
	w.Sweep()
	expect.Equal(t, "jobs of an open workflow", runningJobs(w, r), 1)

	r.Terminate()
	peer.Sweep()
	expect.Equal(t, "jobs after another host's sweep", runningJobs(w, r), 1)
	w.Sweep()
	expect.Equal(t, "jobs after its own host's", runningJobs(w, r), 0)
	expect.Equal(t, "live", isLive(w, r), false)
}

func TestSandboxesAreSweptByAHostThatCanReachTheirProvider(t *testing.T) {
	t.Parallel()
	cloud := testsuite.NewE2B(t)
	settings := config.Config{E2B: e2b.Config{APIURL: cloud.URL, SandboxURL: cloud.URL, APIKeyEnv: e2bKeyEnv}}
	w := coretest.NewWorker(t, startJob, engine.Options{Config: settings})
	peer := peerOf(t, w, settings)
	settings.E2B.APIKeyEnv = "ENGINE_TEST_UNSET_KEY"
	keyless := peerOf(t, w, settings)
	keyless.Sweep()
	w.Sweep()
	r := w.Start(agent.Request{Prompt: "go", Workspace: &agent.Workspace{Sandbox: "e2b"}})
	r.Await(agent.PendingQuestion)
	r.Terminate()

	keyless.Sweep()
	peer.Sweep()
	expect.Equal(t, "jobs after sweeps without the provider's duty", runningJobs(w, r), 1)
	lapse(t, w, w.Engine.Sandboxes.Providers.Duty("e2b"))
	peer.Sweep()
	expect.Equal(t, "jobs once the duty has passed on", runningJobs(w, r), 0)
}

func TestSweeperStopsItsWorkerOnceTheHostIsRetired(t *testing.T) {
	t.Parallel()
	w := coretest.NewWorker(t, nil, engine.Options{})
	w.Check(host.Retire(t.Context(), w.Engine.Store, agent.HostLoss{Host: w.Engine.Host.ID, Evidence: "a mistake"}))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	refused(t, w.Engine.NewSweeper().Run(ctx), agent.CodeHostLost)
	refused(t, startFails(t, w.Options), agent.CodeHostLost)
}

func TestSweeperLogsAFailureAndGoesOnUntilItIsStopped(t *testing.T) {
	t.Parallel()
	w, newOrphan := orphaned(t)
	newOrphan()
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	core, logged := observer.New(zap.WarnLevel)
	w.Options.Log = zap.New(core, zap.Hooks(func(zapcore.Entry) error {
		stop()
		return nil
	}))
	restartUnreliably(w).down.Store(true)

	w.Check(w.Engine.NewSweeper().Run(ctx))
	expect.Contains(t, fmt.Sprint(logged.FilterMessageSnippet("the sweep failed").All()), errDown.Error())
}
