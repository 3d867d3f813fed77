package crash

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

// counted is a host tool named "act" that remembers its calls.
type counted struct {
	mutex sync.Mutex
	calls []agent.Call
}

func (c *counted) serve(do func(ctx context.Context, try int) (string, error), options ...agent.ToolOption) worker.Options {
	return worker.Options{Tools: []agent.Tool{agent.NewTool("act", "Act.", func(ctx context.Context, call agent.Call, _ struct{}) (string, error) {
		c.mutex.Lock()
		c.calls = append(c.calls, call)
		try := len(c.calls)
		c.mutex.Unlock()
		return do(ctx, try)
	}, options...)}}
}

func (c *counted) want(t *testing.T, times int) []agent.Call {
	t.Helper()
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if len(c.calls) != times {
		t.Fatalf("the tool ran %d times, want %d", len(c.calls), times)
	}
	return c.calls
}

var (
	work       = agent.Request{Prompt: "work"}
	actOnce    = testsuite.Script(testsuite.Use("act", nil), done)
	artifactID = regexp.MustCompile(`read_artifact, id (\w+)`)
)

func TestHugeResultIsBoundedAndKept(t *testing.T) {
	rig.Long(t)
	t.Parallel()
	lines := strings.Repeat("a line of thirty bytes of text\n", 100_000)
	for name, c := range map[string]struct {
		text string
		err  error
	}{
		"3 MB of text":   {text: lines},
		"a 3 MB error":   {err: fmt.Errorf("%w: %s", agent.ErrFailed, lines)},
		"a 1.6 MB image": {text: "data:image/png;base64," + strings.Repeat("iVBORw0K", 200_000)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var tool counted
			h := rig.InProcess(t, func(r testsuite.ModelRequest) testsuite.Reply {
				if r.Turn() == 0 {
					return testsuite.Use("act", nil)
				} else if id := artifactID.FindStringSubmatch(r.Results()[0]); id != nil && r.Turn() == 1 {
					return testsuite.Use("read_artifact", arguments{"id": id[1]})
				}
				return done
			}, tool.serve(func(context.Context, int) (string, error) { return c.text, c.err }))
			run := h.Start(work)
			rig.Result(t, run, agent.Succeeded)
			tool.want(t, 1)

			results := heard(h.Model, "tool")
			if len(results) != 2 || len(results[0]) > 72<<10 {
				t.Fatalf("the model was told %.200q", results)
			}
			whole := c.text
			if c.err != nil {
				whole = "Error: " + c.err.Error()
			}
			wantIn(t, results[1], whole[:30])
			kept, err := run.Artifact(t.Context(), artifactID.FindStringSubmatch(results[0])[1])
			if err != nil || string(kept) != whole {
				t.Errorf("the artifact has %d of %d bytes: %v", len(kept), len(whole), err)
			}
		})
	}
}

func TestDefiniteFailureIsTriedOnceAndExplained(t *testing.T) {
	t.Parallel()
	for sentinel, effects := range map[error]agent.SideEffects{agent.ErrRejected: agent.EffectsNone, agent.ErrFailed: agent.EffectsPossible} {
		for _, class := range []agent.Class{agent.ClassEffect, agent.ClassIdempotent} {
			t.Run(fmt.Sprint(class, " ", sentinel), func(t *testing.T) {
				t.Parallel()
				var tool counted
				refuse := func(context.Context, int) (string, error) { return "", fmt.Errorf("%w: no such account", sentinel) }
				h := rig.InProcess(t, actOnce, tool.serve(refuse, agent.WithClass(class)))
				if result := rig.Result(t, h.Start(work), agent.Succeeded); result.SideEffects != effects {
					t.Errorf("side effects: %s", result.SideEffects)
				}
				tool.want(t, 1)
				wantResults(t, h.Model, "no such account")
			})
		}
	}
}

func TestAnyOtherEndOfAnEffectIsUnknown(t *testing.T) {
	t.Parallel()
	for reason, end := range map[string]func(context.Context, int) (string, error){
		"connection reset": func(context.Context, int) (string, error) {
			return "", errors.New("connection reset" + strings.Repeat(".", 3<<20))
		},
		"panic: oops": func(context.Context, int) (string, error) { panic("oops") },
		"deadline exceeded": func(ctx context.Context, _ int) (string, error) {
			<-ctx.Done()
			return "", ctx.Err()
		},
	} {
		t.Run(reason, func(t *testing.T) {
			t.Parallel()
			var tool counted
			h := rig.InProcess(t, actOnce, tool.serve(end, agent.WithTimeout(2*time.Second)))
			wantIn(t, rig.State(t, h.Start(work), agent.StateNeedsReconciliation).Pending[0].Reason, reason)
			tool.want(t, 1)
			wantResults(t, h.Model)
		})
	}
}

func TestIdempotentToolIsRetriedWithTheSameKey(t *testing.T) {
	t.Parallel()
	var tool counted
	h := rig.InProcess(t, actOnce, tool.serve(func(_ context.Context, try int) (string, error) {
		if try < 3 {
			return "", errors.New("connection reset")
		}
		return "paid", nil
	}, agent.WithClass(agent.ClassIdempotent)))
	rig.Result(t, h.Start(work), agent.Succeeded)
	if calls := tool.want(t, 3); calls[0].Key == "" || calls[0].Key != calls[1].Key || calls[0].Key != calls[2].Key {
		t.Errorf("the calls were %+v", calls)
	}
	wantResults(t, h.Model, "paid")
}
