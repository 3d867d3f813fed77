package console

import (
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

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
	expect.NoError(t, <-rewound)
	expect.Equal(t, "files", tree(t, f.Workspace), nil)
	expect.Equal(t, "messages", said(all(t, run.Transcript(t.Context()))), []string{"1 user go"})
	rig.Result(t, f.Start(request), agent.Succeeded)
}
