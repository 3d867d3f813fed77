package team_test

import (
	"regexp"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
	"github.com/reckon/reckon/testsuite"
)

func TestMain(m *testing.M) { coretest.Main(m) }

func TestChildsWriteIsApprovedThroughItsParentAndReachesItByAMerge(t *testing.T) {
	t.Parallel()
	respond := func(r testsuite.ModelRequest) testsuite.Reply {
		switch {
		case r.Prompt() == "write" && r.Turn() == 0:
			return testsuite.Use("write_file", map[string]string{"path": "a", "content": "one"})
		case r.Prompt() == "lead" && r.Turn() == 0:
			return testsuite.Use("delegate", map[string]string{"role": "writer", "task": "write"})
		case r.Prompt() == "lead" && r.Turn() == 1:
			id := regexp.MustCompile(`child_id: (\S+)`).FindStringSubmatch(r.Messages[len(r.Messages)-1].Text)[1]
			return testsuite.Use("child_merge", map[string]string{"child_id": id})
		}
		return testsuite.Say("done")
	}
	w := coretest.NewWorker(t, respond, engine.Options{Config: config.Config{Permissions: policy.Rules{Ask: []string{"write_file"}}}})
	request := w.InWorkspace("lead")
	request.Roles = []agent.Role{{Name: "writer"}}
	r := w.Start(request)
	for _, tool := range []string{"write_file", "child_merge"} {
		pending := r.Await(agent.PendingApproval)
		if pending.Tool != tool || w.File("a") != "" {
			t.Fatalf("%s waits, and the parent's file has %q", pending.Tool, w.File("a"))
		}
		if ack := coretest.Decide(r, wire.SignalApprove, agent.Approval{ID: pending.ID, Approved: true}); !ack.Accepted {
			t.Fatal(ack.Reason)
		}
	}
	r.End(agent.Succeeded)
	if got := w.File("a"); got != "one" {
		t.Errorf("the file has %q", got)
	}
}
