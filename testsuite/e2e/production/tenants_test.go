package production

import (
	"reflect"
	"slices"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

func tenant(h *testsuite.Harness, name string) *client.Client {
	return client.New(h.Temporal, client.WithTaskQueue(h.Options.Config.TaskQueue), client.WithTenant(name))
}

// errorOf calls a method with zero arguments, and returns its error or its iterator's first.
func errorOf(t *testing.T, method reflect.Value) (err error) {
	in := []reflect.Value{reflect.ValueOf(t.Context())}
	for i := 1; i < method.Type().NumIn(); i++ {
		in = append(in, reflect.Zero(method.Type().In(i)))
	}
	out := method.Call(in)
	last := out[len(out)-1]
	if last.Kind() == reflect.Func {
		for _, last = range last.Seq2() {
			break
		}
	}
	err, _ = last.Interface().(error)
	return err
}

func TestBoundClientFindsNoOtherTenantsRunByAnyMethod(t *testing.T) {
	rig.Long(t)
	t.Parallel()
	h := rig.InProcess(t, testsuite.Script(question, done), worker.Options{})
	ours, theirs := tenant(h, t.Name()+" ours"), tenant(h, t.Name()+" theirs")
	request := asking("ask")
	request.Scope.Session = "same name"
	run, err := theirs.Start(t.Context(), "", request)
	expect.NoError(t, err)
	probe := func() {
		handle := reflect.ValueOf(ours.Get(run.ID()))
		for i := range handle.NumMethod() {
			if name := handle.Type().Method(i).Name; name != "ID" {
				if err := errorOf(t, handle.Method(i)); code(err) != agent.CodeNotFound {
					t.Errorf("%s on another tenant's run: got %v, want not_found", name, err)
				}
			}
		}
	}
	rig.State(t, run, agent.StateNeedsApproval)
	probe()

	if _, err := ours.Start(t.Context(), run.ID(), request); code(err) != agent.CodeIDConflict {
		t.Errorf("starting under another tenant's id: got %v, want id_conflict", err)
	}
	if _, err := ours.Start(t.Context(), "", agent.Request{Prompt: "ask", Scope: agent.Scope{Tenant: t.Name() + " theirs"}}); code(err) != agent.CodeUnauthorized {
		t.Errorf("starting as another tenant: got %v, want unauthorized", err)
	}
	own, err := ours.Send(t.Context(), request)
	expect.NoError(t, err)
	rig.Eventually(t, "each lists its run", func() bool { return len(list(t, ours, "")) > 0 && len(list(t, theirs, "")) > 0 })
	if listed := slices.Concat(list(t, ours, ""), list(t, ours, t.Name()+" theirs")); own.ID() == run.ID() || !slices.Equal(listed, []string{own.ID()}) {
		t.Errorf("the client sent to %s and lists %q; the other tenant's run is %s", own.ID(), listed, run.ID())
	}

	expect.NoError(t, run.Answer(t.Context(), agent.Answer{Text: "yes"}))
	rig.Result(t, run, agent.Succeeded)
	probe()
}

func list(t *testing.T, c *client.Client, tenant string) (ids []string) {
	for status, err := range c.List(t.Context(), client.Filter{Tenant: tenant}) {
		expect.NoError(t, err)
		ids = append(ids, status.RunID)
	}
	return ids
}

func TestTenantLimitHoldsUnderARaceAndFreesUp(t *testing.T) {
	rig.Long(t)
	t.Parallel()
	const limit = 2
	h := rig.InProcess(t, testsuite.Script(question, done), worker.Options{Config: worker.Config{MaxRunsPerTenant: limit, Store: newStore(t)}})
	start := func(name string) *client.Run {
		run, err := tenant(h, name).Start(t.Context(), "", asking("ask"))
		expect.NoError(t, err)
		return run
	}
	var racers, admitted []*client.Run
	for range 8 {
		racers = append(racers, start("busy"))
	}
	for _, run := range racers {
		var status agent.Status
		rig.Eventually(t, "the run is admitted or refused", func() bool {
			status, _ = run.Status(t.Context())
			return status.State == agent.StateNeedsApproval || status.State == agent.StateDone
		})
		if status.Result == nil {
			admitted = append(admitted, run)
		} else if status.Result.Error.Code != agent.CodeTenantBusy || !status.Result.Retryable {
			t.Errorf("a refused run ended with %+v", status.Result)
		}
	}
	if len(admitted) != limit {
		t.Fatalf("%d runs were admitted, want %d", len(admitted), limit)
	}
	rig.State(t, start("quiet"), agent.StateNeedsApproval)

	expect.NoError(t, h.Temporal.TerminateWorkflow(t.Context(), admitted[0].ID(), "", "to free its place"))
	next := start("busy")
	rig.State(t, next, agent.StateNeedsApproval)
	for _, event := range rig.History(t, h.Temporal, next.ID()) {
		if scheduled := event.GetActivityTaskScheduledEventAttributes(); scheduled != nil && scheduled.GetPriority().GetFairnessKey() != "busy" {
			t.Errorf("%s has the priority %v, want the tenant as its fairness key", scheduled.GetActivityType().GetName(), scheduled.GetPriority())
		}
	}
}
