package authority_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/tools/hook"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

func answering(event agent.HookEvent, answer func(agent.HookInput) agent.HookOutput) agent.Hook {
	return agent.Hook{Event: event, Run: func(_ context.Context, in agent.HookInput) (agent.HookOutput, error) { return answer(in), nil }}
}

func always(event agent.HookEvent, out agent.HookOutput) agent.Hook {
	return answering(event, func(agent.HookInput) agent.HookOutput { return out })
}

func TestLostHookIsUnknownUnlessItIsReadOnly(t *testing.T) {
	t.Parallel()
	for _, readOnly := range []bool{false, true} {
		t.Run(fmt.Sprint("read_only=", readOnly), func(t *testing.T) {
			t.Parallel()
			f := rig.NewFleet(t, rig.Shared(t), thenDone(testsuite.Use("write_file", write("a"))))
			dir := t.TempDir()
			// The first time, the hook lasts as long as its worker.
			script := `echo fired >> "$DIR/log"; mkdir "$DIR/first" || exit 0; while kill -0 $PPID; do sleep 0.1; done`
			f.Config.Hooks = hook.Config{"PreToolUse": {{Hooks: []hook.Command{{Command: script, ReadOnly: readOnly, Env: map[string]string{"DIR": dir}}}}}}
			w := f.Embedded()
			run := f.Start(in(f.Workspace))
			rig.Eventually(t, "the hook runs", func() bool { _, err := os.Stat(dir + "/first"); return err == nil })
			w.Kill()
			f.Embedded()
			if readOnly {
				rig.Result(t, run, agent.Succeeded)
				holds(t, dir+"/log", "fired\nfired\n")
				holds(t, f.Workspace+"/a", "written\n")
				return
			}
			p := parked(t, run)
			contains(t, "the pending tool", p.Tool, "hook PreToolUse")
			expect.NoError(t, run.Reconcile(t.Context(), verdict(p, agent.VerdictApplied)))
			rig.Result(t, run, agent.Succeeded)
			if result := told(t, f.Model, "denied")[0]; strings.Contains(result, "took effect") {
				t.Errorf("the verdict on the hook reads as one on the call: %s", result)
			}
			holds(t, dir+"/log", "fired\n")
			holds(t, f.Workspace+"/a", "")
		})
	}
}
