// Package dispatch takes a call to its result: it authorizes the call, runs its hooks, asks a person if
// it must, and acts through the effect journal. It also finds out what became of a call that was lost,
// and stops what a run has under way.
package dispatch

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/catalog"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/relay"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/core/site"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/effect"
	"github.com/reckon/reckon/internal/durable/stops"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/observe/telemetry"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/system/fair"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/tools/hook"
	"github.com/reckon/reckon/internal/wire"
)

// Dispatcher makes the calls of one worker's runs.
type Dispatcher struct {
	Config  *config.Config
	Secrets *config.Secrets
	Host    string
	Store   *store.Store
	Journal *effect.Journal
	Runs    *run.Keeper
	Catalog *catalog.Catalog
	Hooks   *hook.Set
	Stops   *stops.Watcher
	Relay   *relay.Relay
	// ToolSlots and CommandSlots limit the calls that are made at once.
	ToolSlots    *fair.Slots
	CommandSlots *fair.Slots
	Metrics      *telemetry.Metrics
	Log          *zap.Logger
}

// attempt is one dispatch of a call.
type attempt struct {
	dispatcher *Dispatcher
	run        *run.Run
	call       wire.Call
	id         string
	number     int
	// giveUp, if set, is why the call is to be answered without acting.
	giveUp string
	// overdue and started are what the workflow knows of the call's wait. See [wire.CallToolInput].
	overdue string
	started bool
	// queuedSince is zero unless an earlier dispatch has found no slot.
	queuedSince time.Time
	// queuedFor is how long this one has waited for a slot.
	queuedFor time.Duration

	// These are what the store held when the attempt began.
	stored  store.Call
	effects []store.Effect
	record  store.Run
	session store.Session
	step    store.Step
	// retired is set if this worker's host has been retired.
	retired bool

	// arguments are as hooks have rewritten them.
	arguments json.RawMessage
	// edited is set once they are an approver's, and vetting if the attempt is only to judge those.
	edited  bool
	vetting bool
	// judgedPaths are the forms of the path argument that the rules were last matched against.
	judgedPaths []string
	// site is nil until the workspace has been opened.
	site site.Site
	// additions are what hooks have added for the model.
	additions []string
	// reviewed is set once no hook is to be asked about the result.
	reviewed bool
	// verdict is a person's approval or denial of the call.
	verdict *agent.Approval
	// granter is the person whose grant covers it.
	granter string
	// brokeOff is set if the call is answered with an error, and not with what its tool found.
	brokeOff bool
}

// waiting means that a call cannot go on until a person decides.
type waiting struct{ pending agent.Pending }

func (w *waiting) Error() string { return "waiting for a decision on " + w.pending.ID }

// CallTool takes a call as far as it can go. Whatever an earlier dispatch did of it is read
// from the journal, and never done again.
func (d *Dispatcher) CallTool(ctx context.Context, t task.Task, in wire.CallToolInput) (out wire.CallToolOutput, err error) {
	began := time.Now()
	plain := false
	if in.Awaited {
		relayed := d.Relay.Call(t.Execution, in.Call.ID(in.Ref.Key))
		end := relayed.Begin()
		defer func() {
			end(plain)
			if plain {
				relayed.Linger(ctx)
			}
		}()
	}
	out, err = d.callTool(ctx, t, in)
	plain = err == nil && out == wire.CallToolOutput{QueuedFor: out.QueuedFor, Preview: out.Preview, Refusal: out.Refusal}
	if err == nil && in.Call.Kind == wire.KindTool {
		d.Relay.Learn(in.Call.Tool, in.Call.ID(in.Ref.Key), plain, time.Since(began))
	}
	return out, err
}

func (d *Dispatcher) callTool(ctx context.Context, t task.Task, in wire.CallToolInput) (wire.CallToolOutput, error) {
	r, err := d.Runs.Load(ctx, t, in.Ref)
	if err != nil {
		return wire.CallToolOutput{}, err
	}
	a := &attempt{
		dispatcher:  d,
		run:         r,
		call:        in.Call,
		id:          in.Call.ID(r.Key),
		number:      in.Attempt,
		giveUp:      in.GiveUp,
		overdue:     in.Overdue,
		started:     in.Started,
		queuedSince: in.QueuedSince,
	}
	defer a.closeSite()
	out, err := a.carryOut(ctx)
	if wait, parked := errors.AsType[*waiting](err); parked {
		return wire.CallToolOutput{Pending: &wait.pending}, nil
	}
	if work, goesOn := errors.AsType[*unfinished](err); goesOn {
		return wire.CallToolOutput{Wait: &work.wait}, nil
	}
	if errors.Is(err, errNoSlot) {
		return wire.CallToolOutput{QueuedSince: a.queuedSince, QueuedFor: a.queuedFor}, nil
	}
	if errors.Is(err, effect.ErrStale) {
		return wire.CallToolOutput{Lost: true, Stale: true}, r.LeaveMark(ctx)
	}
	// Temporal itself tries an unclear idempotent call again.
	_, unclear := errors.AsType[*effect.Unclear](err)
	if errors.Is(err, effect.ErrLost) && !unclear && !errors.Is(err, store.ErrUnavailable) {
		return wire.CallToolOutput{Lost: true}, nil
	}
	out.QueuedFor = a.queuedFor
	return out, err
}

func (a *attempt) carryOut(ctx context.Context) (wire.CallToolOutput, error) {
	if err := a.enter(ctx); err != nil {
		return wire.CallToolOutput{}, err
	}
	if slices.ContainsFunc(a.effects, a.standsInTheWay) {
		return wire.CallToolOutput{}, effect.ErrLost
	}
	result, err := a.result(ctx)
	if err == nil && !a.reviewed {
		result, err = a.review(ctx, result)
	}
	if err == nil && a.site != nil {
		err = a.lookAround(ctx, result)
	}
	if err != nil {
		return wire.CallToolOutput{}, err
	}
	if fatal := a.endsRun(result); fatal != nil {
		return wire.CallToolOutput{}, fatal
	}
	out, err := a.followUp(ctx, result)
	out.Async = a.asyncCall()
	out.Preview = a.preview(result)
	out.Refusal = a.refusal(result)
	return out, err
}

// standsInTheWay reports whether an effect of the call must be settled before it can go on.
func (a *attempt) standsInTheWay(e store.Effect) bool {
	repeatable := a.call.Class == agent.ClassIdempotent && !e.ByHook() || e.Reads()
	reclaimable := repeatable && e.State == store.Claimed && e.Attempt == a.number
	return e.Open() && e.State != store.Waiting && !reclaimable || e.Abandoned()
}

func (a *attempt) result(ctx context.Context) (tools.Result, error) {
	switch {
	case a.stored.Result != nil && a.stored.Edit.Arguments != "":
		a.recallEdit()
		return *a.stored.Result, nil
	case a.stored.Result != nil:
		e, acted := a.closedEffect(a.id)
		if acted && a.call.Kind == wire.KindTool && !bytes.Equal(e.Arguments, plainjson.Must(a.arguments)) {
			a.rewrite(e.Arguments) // a hook did, in a dispatch that was lost
		}
		return *a.stored.Result, nil
	case a.waitsForTool():
		return a.await(ctx)
	case a.giveUp != "":
		return a.refuse(ctx, errors.New(a.giveUp))
	case a.call.AsyncOf != "":
		return a.runAsync(ctx)
	case a.call.Kind == wire.KindHook:
		return a.fireEvent(ctx)
	case a.call.Kind == wire.KindFollow:
		return a.follow(ctx)
	}
	release, err := a.takeSlot(ctx)
	if err != nil {
		return tools.Result{}, err
	}
	defer release()
	return a.perform(ctx)
}

// endsRun returns why a result ends the run, or nil.
func (a *attempt) endsRun(result tools.Result) *agent.Error {
	code := a.dispatcher.Catalog.Chore(a.call.Kind).Failure
	if result.Fatal != nil || code == "" || !result.Failed {
		return result.Fatal
	}
	return agent.Errorf(code, "%s: %s", a.call.Summary, text.Ends(result.Text, 2<<10))
}

func (a *attempt) openSite(ctx context.Context) error {
	if !a.call.InWorkspace || !a.run.Plan.HasWorkspace() {
		return nil
	}
	opened, err := a.run.OpenSite(ctx)
	if err == nil {
		a.site = opened
	}
	return err
}

func (a *attempt) closeSite() {
	if a.site != nil {
		_ = a.site.Close()
	}
}
