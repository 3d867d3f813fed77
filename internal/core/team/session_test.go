package team_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/internal/workspace/snapshot"
)

// leaveUnmerged plays a first run, whose child writes the file "a". It returns the request of the
// session's next run, which follows the given script.
func leaveUnmerged(t *testing.T, next ...reply) (*stage, agent.Request) {
	t.Helper()
	script := append([]reply{delegateAndMerge[0], say("Shall I merge it?")}, next...)
	s := newStage(t, cast{"lead": script, "a": {use("write_file", file("a", "1"))}})
	r := s.lead()
	r.Scope.Session = "shared"
	first := s.Start(r)
	unmerged := first.End(agent.Succeeded).Unmerged
	expect.Equal(t, "unmerged", unmerged, []string{first.Children()[0].ID})
	return s, r
}

func TestNextRunMergesAnEarlierRunsChildEvenWithoutItsRole(t *testing.T) {
	t.Parallel()
	s, next := leaveUnmerged(t, use("child_control", control(0, "wait")), use("child_merge", child(0)))
	next.Roles = nil
	expect.Equal(t, "unmerged", s.Run(next, agent.Succeeded).Unmerged, nil)
	s.hasFiles(map[string]string{"a": "1"})
}

func TestUnmergedNamesAChildByWhatItsCopyHolds(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		does     reply
		unmerged int
	}{
		"more changes than a command reports": {use("run_command", command("seq 1001 | xargs touch")), 1},
		"only ignored files":                  {use("run_command", command("touch test.pyc")), 0},
		"an effect elsewhere":                 {use("post", posting{"x"}), 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newStage(t, cast{"lead": {delegateAndMerge[0]}, "a": {c.does}})
			s.Put(".gitignore", "*.pyc\n")
			expect.Equal(t, "unmerged", len(s.Run(s.lead(), agent.Succeeded).Unmerged), c.unmerged)
			expect.Equal(t, "calls for a merge", strings.Count(s.LastRequest().Results()[0], "child_merge"), c.unmerged)
		})
	}
}

func TestLargeFilesOfAChildAreComparedAndNotStored(t *testing.T) {
	t.Parallel()
	for line, unmerged := range map[string]int{
		"touch large":                         0,
		"printf x | dd of=large conv=notrunc": 1,
		"echo >>large":                        1,
		"cp large new; echo different >>new":  1,
	} {
		t.Run(line, func(t *testing.T) {
			t.Parallel()
			s := newStage(t, cast{"lead": {delegateAndMerge[0]}, "a": {use("run_command", command(line))}})
			s.Put("large", strings.Repeat("a", snapshot.MaxFileBytes+1))
			expect.Equal(t, "unmerged", len(s.Run(s.lead(), agent.Succeeded).Unmerged), unmerged)
			stored, err := exec.CommandContext(t.Context(), "find", s.Engine.Config.Dir(config.Checkpoints), "-size", "+16M").Output()
			s.Check(err)
			expect.Equal(t, "large files in the vault, with the base's", bytes.Count(stored, []byte("\n")), 1)
		})
	}
}

func TestChildThatWasContinuedNamesItsSuccessor(t *testing.T) {
	t.Parallel()
	continued := store.Child{ID: "first", Copy: "copy", Expired: true, Successor: "second", Result: &agent.Result{Changed: []string{"a"}}}
	told := run.DescribeChild(continued)
	expect.Contains(t, told, "second")
	expect.Equal(t, "called unmerged", strings.Contains(told, "unmerged"), false)
}

func TestChildOfRelease1IsUnmergedOnlyIfItWroteFiles(t *testing.T) {
	t.Parallel()
	for record, want := range map[string]bool{
		`{"copy":"copy","result":{}}`:                false,
		`{"copy":"copy","result":{"changed":["a"]}}`: true,
	} {
		var stored store.Child
		expect.NoError(t, json.Unmarshal([]byte(record), &stored))
		expect.Equal(t, record, stored.Unmerged(), want)
	}
}

func TestChildIsNotMergedIntoAnotherWorkspace(t *testing.T) {
	t.Parallel()
	s, next := leaveUnmerged(t, use("child_merge", child(0)))
	next.Workspace.Root = filepath.Join(s.Workspace, "other")
	s.Check(os.Mkdir(next.Workspace.Root, 0o700))
	s.Run(next, agent.Succeeded)
	s.heard("lead", "another workspace")
	s.hasFiles(nil)
}

func TestContinuedChildOutlivesTheRunThatBeganItsWork(t *testing.T) {
	t.Parallel()
	s, next := leaveUnmerged(t, use("delegate", args{"role": "worker", "task": "more", "continuation_of": "$0"}))
	second := s.Start(next)
	unmerged := second.End(agent.Succeeded).Unmerged
	successor := second.Children()[0]
	expect.Equal(t, "unmerged", unmerged, []string{successor.ID})

	_, err := s.Engine.Admin.CollectRecords(t.Context(), s.Operator(), wire.CollectInput{Before: time.Now()})
	s.Check(err)
	s.Read(func(tx *store.Tx) {
		session := tx.Run(second.Key).Session
		expect.Equal(t, "runs", len(tx.SessionRuns(session)), 1)
		_, kept := tx.FindSession(tx.Run(successor.Key).Session)
		expect.Equal(t, "the child's session is kept", kept, true)
	})
}

func TestCopyStaysWhileALaterRunIsLiveAndIsNoLongerNamedOnceExpired(t *testing.T) {
	t.Parallel()
	s, next := leaveUnmerged(t, question)
	s.Check(os.Chtimes(s.copies()[0], time.Time{}, time.Now().AddDate(0, 0, -8)))
	r := s.Start(next)
	s.answer(r)
	s.Sweep()
	expect.Equal(t, "copies", len(s.copies()), 1)
	r.End(agent.Succeeded)

	s.Sweep()
	expect.Equal(t, "unmerged", s.Run(next, agent.Succeeded).Unmerged, nil)
}

func TestRootsEventsShowWhatItsDescendantsDoAndWaitFor(t *testing.T) {
	t.Parallel()
	s := newStage(t, cast{"lead": {delegateAndMerge[0]}, "a": {use("delegate", assign("worker", "leaf"))}, "leaf": {use("post", posting{"x"})}})
	r := s.Start(s.guarded())
	s.approve(r)
	r.End(agent.Succeeded)
	var seen string
	s.Read(func(tx *store.Tx) {
		for _, event := range tx.Events(r.Key, 0, 100) {
			if event.RunID == r.Children()[0].Children()[0].ID {
				seen += fmt.Sprintf("%s/%s ", event.Type, event.Data.ChildEvent)
			}
		}
	})
	expect.Contains(t, seen, "pending/ decided/ child/tool_started child/tool_finished child/message child/done")
}
