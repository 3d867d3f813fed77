package team_test

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/fake/expect"
)

func TestUnmergedCopyExpiresOnceItsParentHasEnded(t *testing.T) {
	t.Parallel()
	delegation := use("delegate", assign("worker", "a"))
	s := newStage(t, cast{"lead": {delegation}, "live": {delegation, question}})
	r := s.lead()
	s.Run(r, agent.Succeeded)
	ended := s.copies()
	s.Sweep()
	expect.Equal(t, "copies that are young", s.copies(), ended)

	r.Prompt = "live"
	s.Start(r).Await(agent.PendingQuestion)
	s.Check(os.Mkdir(s.Engine.Config.Dir(config.Copies, "0-of-another-store"), 0o700))
	kept := slices.DeleteFunc(s.copies(), func(dir string) bool { return dir == ended[0] })
	for _, dir := range s.copies() {
		s.Check(os.Chtimes(dir, time.Time{}, time.Now().AddDate(0, 0, -8)))
	}
	s.Sweep()
	expect.Equal(t, "copies that are old", s.copies(), kept)
}

func TestSweepTellsAParentOfItsTerminatedChildOnce(t *testing.T) {
	t.Parallel()
	s := newStage(t, cast{"lead": {use("delegate", assign("worker", "a"))}, "a": {use("post", posting{"x"})}})
	r := s.Start(s.guarded())
	r.Await(agent.PendingApproval)
	s.Sweep()
	expect.Equal(t, "signals while both are open", s.Cluster.Signals(), nil)

	terminated := r.Children()[0]
	terminated.Terminate()
	s.Sweep()
	s.Sweep()
	expect.Equal(t, "signals", s.Cluster.Signals(), []string{"child " + terminated.ID})
	expect.Equal(t, "model calls", r.End(agent.Succeeded).Usage.ModelCalls, len(s.Model.Requests()))
	s.heard("lead", "outcome: unknown", "terminated")
	s.hasPosted()
}

func TestChildOfATerminatedParentIsCanceledAndCannotActMeanwhile(t *testing.T) {
	t.Parallel()
	s := newStage(t, cast{"lead": {use("delegate", background("worker", "a")), question}, "a": {use("post", posting{"x"})}})
	r := s.Start(s.lead())
	r.Await(agent.PendingQuestion)
	r.Terminate()
	s.Sweep()

	orphan := r.Children()[0]
	expect.Equal(t, "signals", s.Cluster.Signals(), []string{"cancel " + orphan.ID})
	orphan.End(agent.Canceled)
	s.hasPosted()
}

func TestUsageOfAGrandchildReachesTheRootPastATerminatedChild(t *testing.T) {
	t.Parallel()
	s := newStage(t, cast{
		"lead":   {use("delegate", assign("worker", "middle"))},
		"middle": {use("delegate", assign("worker", "leaf"))},
		"leaf":   {use("post", posting{"x"})},
	})
	r := s.Start(s.guarded())
	r.Await(agent.PendingApproval)
	middle := r.Children()[0]
	middle.Terminate()
	s.Sweep()

	leaf := middle.Children()[0]
	expect.Equal(t, "signals", s.Cluster.Signals(), []string{"child " + middle.ID, "cancel " + leaf.ID})
	leaf.Stop(agent.Errorf(agent.CodeCanceled, "canceled"))
	expect.Equal(t, "model calls", r.End(agent.Succeeded).Usage.ModelCalls, len(s.Model.Requests()))
}

func TestParentGoesNoFurtherThanATerminatedChildWithAnOpenEffect(t *testing.T) {
	t.Parallel()
	s := newStage(t, cast{"lead": delegateAndMerge, "a": {use("write_file", file("a", "1")), use("post", posting{"unclear"})}})
	r := s.Start(s.lead())
	open := r.Await(agent.PendingEffect)
	r.Children()[0].Terminate()
	s.Sweep()

	r.End(agent.Unknown)
	expect.Equal(t, "the parent's requests", len(s.requestsOf("lead")), 1)
	s.hasFiles(nil)
	if left := r.Result.Unresolved; len(left) != 1 || left[0].ID != open.ID {
		t.Errorf("the parent leaves %+v unresolved", left)
	}
	s.hasPosted("unclear")
}
