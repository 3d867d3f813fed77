package admin_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite"
)

func todo(item string) args { return args{"todos": []args{{"content": item}}} }

func toTurn(r *coretest.Run, turn int) wire.RewindInput {
	return wire.RewindInput{Run: r.Name(), Rewind: agent.Rewind{Turn: turn}}
}

func forcedToTurn(r *coretest.Run, turn int) wire.RewindInput {
	return wire.RewindInput{Run: r.Name(), Rewind: agent.Rewind{Turn: turn, Force: true}}
}

func standingTools(rewound agent.Rewound) []string {
	var names []string
	for _, e := range rewound.Standing {
		names = append(names, e.Tool)
	}
	return names
}

func TestRewindRestoresFilesAndConversationTogether(t *testing.T) {
	t.Parallel()
	c := newConsole(t, plays{
		"go": {
			write("kept", "first").And("todo_write", todo("early plan")),
			testsuite.Reply{Text: "a regret"}.And("todo_write", todo("late plan")).And("mail", letter{"the customer"}),
			shell("echo second >kept; rm old; mkdir dir; touch dir/new").And("write_file", args{"path": "added", "content": "x"}),
		},
		"again": {testsuite.Use("todo_read", nil).And("write_file", args{"path": "kept", "content": "unread"})},
	})
	rewind := c.admin().Rewind
	c.Put("old", "old")
	before := c.tree(c.Workspace)
	r := c.succeed(c.in("s", "go"))

	rewound := must(c, rewind, toTurn(r, 2))
	expect.Equal(t, "restored", rewound.Files, []string{"added", "dir/new", "kept", "old"})
	expect.Equal(t, "what stands", standingTools(rewound), []string{"mail", "run_command"})
	expect.Equal(t, "files", len(c.tree(c.Workspace)), 2)
	expect.Equal(t, "messages", len(c.transcript(r)), 4)

	expect.Equal(t, "restored by a repeat", must(c, rewind, toTurn(r, 2)).FileCount, 0)
	refuses(c, rewind, toTurn(r, 3), agent.CodeSessionMoved)
	refuses(c, rewind, toTurn(r, 9), agent.CodeInvalidRequest)
	refuses(c, rewind, toTurn(r, 0), agent.CodeInvalidRequest)

	c.succeed(c.in("s", "again"))
	expect.Contains(t, c.lastHeard(), "the customer", "\n[ ] early plan\n\n")
	expect.Equal(t, "notices of the rewind", strings.Count(c.lastHeard(), "was rewound"), 1)
	lacks(t, c.lastHeard(), "a regret", "late plan")
	expect.Equal(t, "a file that was not read since", c.File("kept"), "first")

	refuses(c, rewind, toTurn(r, 1), agent.CodeSessionMoved)
	must(c, rewind, forcedToTurn(r, 1))
	expect.Equal(t, "files before the first turn", c.tree(c.Workspace), before)
}

func TestRewindKeepsLaterEditsUnlessForced(t *testing.T) {
	t.Parallel()
	c := newConsole(t, plays{"go": {write("a", "the run's")}})
	r := c.succeed(c.in("s", "go"))
	c.Put("mine", "a person's")
	edited := c.tree(c.Workspace)

	expect.Contains(t, refuses(c, c.admin().Rewind, toTurn(r, 1), agent.CodeConflict), "mine")
	expect.Equal(t, "files after a refusal", c.tree(c.Workspace), edited)
	expect.Equal(t, "messages after a refusal", len(c.transcript(r)), 4)

	must(c, c.admin().Rewind, forcedToTurn(r, 1))
	expect.Equal(t, "files", c.tree(c.Workspace), nil)
}

func TestRewindForkAndDeleteWaitForWhatIsUnderWayOrInDoubt(t *testing.T) {
	t.Parallel()
	c := newConsole(t, plays{"go": {write("a", "1")}, "ask": {question}, "lose": {testsuite.Use("lose", nil)}})
	r := c.succeed(c.in("s", "go"))
	allRefuse := func(code agent.Code) {
		t.Helper()
		refuses(c, c.admin().Rewind, forcedToTurn(r, 1), code)
		refuses(c, c.admin().ForkSession, fork("s", "fork"), code)
		refuses(c, c.admin().DeleteSession, agent.Scope{Session: "s"}, code)
	}
	live := c.park(c.in("s", "ask"))
	allRefuse(agent.CodeSessionBusy)
	live.Terminate()
	must(c, c.admin().ForkSession, fork("s", "after the termination"))

	_, settle := c.leaveOpen(c.in("s", "lose"))
	allRefuse(agent.CodeEffectUnknown)
	settle()

	neighbour := c.park(c.in("neighbour", "ask"))
	refuses(c, c.admin().Rewind, forcedToTurn(r, 1), agent.CodeWorkspaceBusy)
	expect.Equal(t, "the file", c.File("a"), "1")
	neighbour.Terminate()
	must(c, c.admin().Rewind, forcedToTurn(r, 1))
	expect.Equal(t, "files", c.tree(c.Workspace), nil)
}

func TestRewindSparesALaterFileThatTheRunMadeIgnored(t *testing.T) {
	t.Parallel()
	c := newConsole(t, plays{"go": {write(".gitignore", "notes\n")}})
	r := c.succeed(c.in("s", "go"))
	c.Put("notes", "a person's")
	refuses(c, c.admin().Rewind, toTurn(r, 1), agent.CodeConflict)
	expect.Equal(t, "the file", c.File("notes"), "a person's")
}

func (c console) inFolder(session, name string) agent.Request {
	request := c.in(session, name)
	request.Workspace.Root = filepath.Join(c.Workspace, name)
	c.Check(os.Mkdir(request.Workspace.Root, 0o700))
	return request
}

func TestWorkspaceThatBecameALinkIsNeitherReadNorRewound(t *testing.T) {
	t.Parallel()
	c := newConsole(t, plays{"go": {write("a", "the run's")}})
	request := c.inFolder("s", "go")
	r := c.succeed(request)
	c.Put("elsewhere/a", "not the run's")
	c.Check(os.RemoveAll(request.Workspace.Root))
	c.Check(os.Symlink(filepath.Join(c.Workspace, "elsewhere"), request.Workspace.Root))

	refuses(c, c.admin().ReadFile, named(r, "a"), agent.CodeSetupFailed)
	refuses(c, c.admin().Rewind, forcedToTurn(r, 1), agent.CodeSetupFailed)
	expect.Equal(t, "the file", c.File("elsewhere/a"), "not the run's")
}

func TestRewindSaysThatALaterRunsWriteInAnotherWorkspaceStands(t *testing.T) {
	t.Parallel()
	c := newConsole(t, plays{"first": {write("a", "1")}, "second": {write("b", "2")}})
	first := c.succeed(c.inFolder("s", "first"))
	second := c.succeed(c.inFolder("s", "second"))

	rewound := must(c, c.admin().Rewind, forcedToTurn(first, 1))
	expect.Equal(t, "restored", rewound.Files, []string{"a"})
	expect.Equal(t, "the file in the other workspace", c.File("second/b"), "2")
	if len(rewound.Standing) != 1 || rewound.Standing[0].RunID != second.ID {
		t.Errorf("what stands: %+v", rewound.Standing)
	}
}

func TestRewindThatUndoesEverythingLeavesTheModelNoNews(t *testing.T) {
	t.Parallel()
	c := newConsole(t, plays{"go": {write("a", "1"), write("b", "2")}})
	r := c.succeed(c.in("s", "go"))
	must(c, c.admin().Rewind, toTurn(r, 2))
	expect.Contains(t, c.diff(r), "b/a")
	lacks(t, c.diff(r), "b/b")

	c.succeed(c.in("s", "next"))
	lacks(t, c.lastHeard(), "rewound")
}

func TestRewindIsOfAWholeTreeAndTellsWhatAChildDid(t *testing.T) {
	t.Parallel()
	c := newConsole(t, plays{"go": {delegation}, "help": {write("a", "1").And("mail", letter{"the bank"})}})
	request := c.in("s", "go")
	request.Roles = aide
	r := c.succeed(request)

	expect.Contains(t, refuses(c, c.admin().Rewind, toTurn(r.Children()[0], 1), agent.CodeInvalidRequest), "rewind its parent")
	expect.Equal(t, "what stands", standingTools(must(c, c.admin().Rewind, toTurn(r, 1))), []string{"mail"})
	c.succeed(c.in("s", "next"))
	expect.Contains(t, c.lastHeard(), "was rewound", "the bank")
}

func TestTerminatedRunIsRewoundOnlyByForce(t *testing.T) {
	t.Parallel()
	c := newConsole(t, plays{"go": {write("a", "1"), question}})
	r := c.park(c.in("s", "go"))
	r.Terminate()

	expect.Contains(t, refuses(c, c.admin().Rewind, toTurn(r, 1), agent.CodeConflict), "did not record its final files")
	expect.Equal(t, "the file after a refusal", c.File("a"), "1")
	must(c, c.admin().Rewind, forcedToTurn(r, 1))
	expect.Equal(t, "files", c.tree(c.Workspace), nil)
}

func TestRewindWithoutItsCheckpointLeavesTheSessionUsable(t *testing.T) {
	t.Parallel()
	c := newConsole(t, plays{"go": {write("a", "1"), testsuite.Say("the old answer")}})
	r := c.succeed(c.in("s", "go"))
	c.Check(os.RemoveAll(c.Engine.Config.Dir(config.Checkpoints)))
	c.Restart()

	refuses(c, c.admin().Rewind, forcedToTurn(r, 1), agent.CodeNotFound)
	refuses(c, c.admin().ReadDiff, named(r, ""), agent.CodeNotFound)
	expect.Equal(t, "the file", c.File("a"), "1")
	c.succeed(c.in("s", "next"))
	expect.Contains(t, c.lastHeard(), "the old answer")
}
