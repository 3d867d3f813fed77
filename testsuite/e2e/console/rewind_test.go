package console

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

func todo(item string) args { return args{"todos": []args{{"content": item}}} }

func TestRewindRestoresFilesAndConversationTogether(t *testing.T) {
	t.Parallel()
	h := harness(t, plays{
		"go": {
			write("kept", "first").And("todo_write", todo("early plan")),
			testsuite.Reply{Text: "a regret"}.And("todo_write", todo("late plan")).And("mail", args{"to": "the customer"}),
			shell("echo second >kept; rm old; mkdir dir; touch dir/new").And("write_file", args{"path": "added", "content": "x"}),
		},
		"again": {testsuite.Use("todo_read", nil).And("write_file", args{"path": "kept", "content": "unread"})},
	})
	rig.WriteFile(t, filepath.Join(h.Workspace, "old"), "old")
	before := tree(t, h.Workspace)
	run := succeed(t, h, in(h, "s", "go"))

	rewound, err := run.Rewind(t.Context(), agent.Rewind{Turn: 2})
	check(t, err)
	equal(t, "restored", rewound.Files, []string{"added", "dir/new", "kept", "old"})
	var standing []string
	for _, e := range rewound.Standing {
		standing = append(standing, e.Tool)
	}
	equal(t, "what stands", standing, []string{"mail", "run_command"})
	equal(t, "files", len(tree(t, h.Workspace)), 2)
	equal(t, "messages", len(all(t, run.Transcript(t.Context()))), 4)
	rewound, err = run.Rewind(t.Context(), agent.Rewind{Turn: 2})
	check(t, err)
	equal(t, "restored by a repeat", rewound.FileCount, 0)
	refused(t, second(run.Rewind(t.Context(), agent.Rewind{Turn: 3})), agent.CodeSessionMoved)
	refused(t, second(run.Rewind(t.Context(), agent.Rewind{Turn: 9})), agent.CodeInvalidRequest)

	succeed(t, h, in(h, "s", "again"))
	contains(t, lastHeard(h.Model), "was rewound", "the customer", "\n[ ] early plan\n\n")
	lacks(t, lastHeard(h.Model), "a regret", "late plan")
	equal(t, "a file that was not read since", rig.ReadFile(t, filepath.Join(h.Workspace, "kept")), "first")

	refused(t, second(run.Rewind(t.Context(), agent.Rewind{Turn: 1})), agent.CodeSessionMoved)
	check(t, second(run.Rewind(t.Context(), agent.Rewind{Turn: 1, Force: true})))
	equal(t, "files before the first turn", tree(t, h.Workspace), before)
}

func TestRewindKeepsLaterEditsUnlessForced(t *testing.T) {
	t.Parallel()
	h := harness(t, plays{"go": {write("a", "the run's")}})
	run := succeed(t, h, in(h, "s", "go"))
	rig.WriteFile(t, filepath.Join(h.Workspace, "mine"), "a person's")
	edited := tree(t, h.Workspace)
	err := second(run.Rewind(t.Context(), agent.Rewind{Turn: 1}))
	refused(t, err, agent.CodeConflict)
	contains(t, err.Error(), "mine")
	equal(t, "files after a refusal", tree(t, h.Workspace), edited)
	equal(t, "messages after a refusal", len(all(t, run.Transcript(t.Context()))), 4)
	check(t, second(run.Rewind(t.Context(), agent.Rewind{Turn: 1, Force: true})))
	equal(t, "files", tree(t, h.Workspace), nil)
}

func TestRewindForkAndDeleteWaitForWhatIsUnderWayOrInDoubt(t *testing.T) {
	t.Parallel()
	h := harness(t, plays{"go": {write("a", "1")}, "ask": {question}, "lose": {testsuite.Use("lose", nil)}})
	ctx, scope := t.Context(), agent.Scope{Session: "s"}
	run := succeed(t, h, in(h, "s", "go"))
	allRefuse := func(code agent.Code) {
		t.Helper()
		refused(t, second(run.Rewind(ctx, agent.Rewind{Turn: 1, Force: true})), code)
		refused(t, h.Client.ForkSession(ctx, scope, agent.Scope{Session: "fork"}), code)
		refused(t, h.Client.DeleteSession(ctx, scope), code)
	}
	live := park(t, h, in(h, "s", "ask"))
	allRefuse(agent.CodeSessionBusy)
	check(t, h.Temporal.TerminateWorkflow(ctx, live.ID(), "", "test"))
	check(t, h.Client.ForkSession(ctx, scope, agent.Scope{Session: "after the termination"}))

	_, settle := leaveOpen(t, h, in(h, "s", "lose"))
	allRefuse(agent.CodeEffectUnknown)
	settle()

	neighbour := park(t, h, in(h, "neighbour", "ask"))
	refused(t, second(run.Rewind(ctx, agent.Rewind{Turn: 1, Force: true})), agent.CodeWorkspaceBusy)
	equal(t, "the file", rig.ReadFile(t, filepath.Join(h.Workspace, "a")), "1")
	check(t, h.Temporal.TerminateWorkflow(ctx, neighbour.ID(), "", "test"))
	check(t, second(run.Rewind(ctx, agent.Rewind{Turn: 1, Force: true})))
	equal(t, "files", tree(t, h.Workspace), nil)
}

func TestRewindIsCompletedAfterACrash(t *testing.T) {
	rig.Long(t)
	t.Parallel()
	f := rig.NewFleet(t, rig.Shared(t), plays{"go": {write("a", "1")}}.respond)
	first := f.Worker()
	request := agent.Request{Prompt: "go", Scope: agent.Scope{Session: "s"}, Workspace: &agent.Workspace{Root: f.Workspace}}
	run := f.Start(request)
	rig.Result(t, run, agent.Succeeded)

	reached, rewound := f.Arm("mid-rewind"), make(chan error, 1)
	go func() { rewound <- second(run.Rewind(t.Context(), agent.Rewind{Turn: 1})) }()
	reached()
	first.Kill()
	f.Worker()
	check(t, <-rewound)
	equal(t, "files", tree(t, f.Workspace), nil)
	equal(t, "messages", said(all(t, run.Transcript(t.Context()))), []string{"1 user go"})
	rig.Result(t, f.Start(request), agent.Succeeded)
}

func TestRewindSparesALaterFileThatTheRunMadeIgnored(t *testing.T) {
	t.Parallel()
	h := harness(t, plays{"go": {write(".gitignore", "notes\n")}})
	run := succeed(t, h, in(h, "s", "go"))
	notes := filepath.Join(h.Workspace, "notes")
	rig.WriteFile(t, notes, "a person's")
	refused(t, second(run.Rewind(t.Context(), agent.Rewind{Turn: 1})), agent.CodeConflict)
	equal(t, "the file", rig.ReadFile(t, notes), "a person's")
}

func TestWorkspaceThatBecameALinkIsNeitherReadNorRewound(t *testing.T) {
	t.Parallel()
	h := harness(t, plays{"go": {write("a", "the run's")}})
	request, elsewhere := in(h, "s", "go"), t.TempDir()
	root := filepath.Join(h.Workspace, "sub")
	request.Workspace.Root = root
	check(t, os.Mkdir(root, 0o700))
	run := succeed(t, h, request)
	rig.WriteFile(t, filepath.Join(elsewhere, "a"), "not the run's")
	check(t, os.RemoveAll(root))
	check(t, os.Symlink(elsewhere, root))
	refused(t, second(run.File(t.Context(), "a")), agent.CodeSetupFailed)
	refused(t, second(run.Rewind(t.Context(), agent.Rewind{Turn: 1, Force: true})), agent.CodeSetupFailed)
	equal(t, "the file", rig.ReadFile(t, filepath.Join(elsewhere, "a")), "not the run's")
}
