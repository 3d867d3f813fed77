package store

import (
	"encoding/hex"
	"encoding/json"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/wire"
)

// A value that the database refused would look like an outage, and stall its run for ever.
func TestAnyTextCanBeStored(t *testing.T) {
	t.Parallel()
	s := open(t, location(t))
	for _, odd := range []string{"nul\x00", "bad\xff", "cut\xe2\x82", "surrogate\xed\xa0\x80", `'"; -- $1 \u0000`} {
		quoted := json.RawMessage(`"` + strings.NewReplacer("\x00", `\u0000`, `"`, `\"`).Replace(odd) + `"`)
		owner := begin(t, s, Run{Key: odd[:3], ID: odd, Scope: agent.Scope{Tenant: odd}})
		call := wire.Call{Step: 1, Kind: wire.KindTool, Tool: odd}
		var artifact string
		expect.NoError(t, change(t, s, owner, func(tx *Tx, run *Run, session *Session) {
			tx.Lock(odd)
			tx.UpdateHost(odd, func(h *Host) { h.Name = odd })
			tx.PutPlan(run.Key, quoted)
			tx.Append(session, Entry{Messages: []chat.Message{{Text: odd, Opaque: quoted}}})
			tx.PutStep(run.Key, 1, Step{Calls: []chat.Call{{Arguments: odd, Opaque: quoted}}})
			tx.MoveEffect(&Effect{ID: call.ID(run.Key), RunKey: run.Key, Session: run.Session, Call: call, Arguments: quoted}, Claimed, "")
			tx.PutQuestion(Question{Pending: agent.Pending{ID: odd}, RunKey: run.Key})
			tx.WriteResult(*run, Answer{Call: call, Result: tools.Result{Text: odd, Seen: map[string]string{odd: "digest"}, Changed: []string{odd}, JobStarted: odd}})
			tx.PutChild(Child{Key: odd, Parent: run.Key})
			tx.PutSandbox(Sandbox{Session: run.Session, Generation: 1, ID: odd})
			tx.Tell(run.Key, odd, chat.Message{Text: odd})
			tx.Charge(run, agent.Usage{ByModel: map[string]agent.Tokens{odd: {}}})
			artifact = tx.PutArtifact(run.Session, []byte(odd))
		}))
		expect.NoError(t, change(t, s, owner, func(tx *Tx, run *Run, session *Session) {
			for what, kept := range map[string]bool{
				"run":      found(tx.FindLatestRun(odd)).Key == run.Key,
				"host":     found(tx.FindHost(odd)).Name != "",
				"plan":     found(tx.FindPlan(run.Key)) != nil,
				"entry":    len(tx.Context(*session, Context{}).Messages) == 1,
				"step":     len(found(tx.FindStep(run.Key, 1)).Calls) == 1,
				"effect":   len(tx.OpenEffects(run.Session)) == 1 && len(tx.RunEffects(run.Key)) == 1 && len(tx.CallEffects(call.ID(run.Key))) == 1,
				"question": len(tx.Unanswered(run.Key)) == 1,
				"result":   tx.Call(call.ID(run.Key)).Result != nil,
				"seen":     tx.Seen(run.Session, odd) == "digest",
				"change":   len(tx.Changes(run.Key)) == 1,
				"job":      tx.OwnsJob(run.Key, odd) && len(tx.RunningJobs(run.Session)) == 1,
				"child":    len(tx.Children(run.Key)) == 1,
				"sandbox":  found(tx.FindSandbox(run.Session)).Generation == 1,
				"artifact": string(found(tx.FindArtifact(run.Session, artifact))) == odd,
			} {
				if !kept {
					t.Errorf("the %s with %q was not kept", what, odd)
				}
			}
			if notes := tx.Untold(run.Key); len(notes) != 1 || strings.Contains(notes[0].Text, "\x00") != strings.Contains(odd, "\x00") {
				t.Errorf("the message %q came back as %v", odd, notes)
			}
			tx.MarkTold(run.Key)
		}))
	}
}

// PostgreSQL cannot index a value of more than about 2,700 bytes.
func TestLongestPathCanBeStored(t *testing.T) {
	t.Parallel()
	s := open(t, location(t))
	noise := make([]byte, 2047)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	paths := []string{"B", "a", hex.EncodeToString(noise) + "1", hex.EncodeToString(noise) + "2"}
	expect.NoError(t, change(t, s, begin(t, s, Run{Key: "run"}), func(tx *Tx, run *Run, _ *Session) {
		tx.Observe(*run, tools.Result{Seen: map[string]string{paths[2]: "digest"}, Changed: slices.Concat(paths, paths)})
		if tx.Seen(run.Session, paths[2]) != "digest" || tx.Seen(run.Session, paths[3]) != "" || !slices.Equal(tx.Changes(run.Key), slices.Sorted(slices.Values(paths))) {
			t.Error("long paths were lost or confused")
		}
	}))
}

func TestHugeNumbersFindNothing(t *testing.T) {
	t.Parallel()
	write(t, open(t, location(t)), func(tx *Tx) {
		if _, stored := tx.FindStep("run", math.MaxInt); stored || len(tx.Events("run", math.MaxInt, math.MaxInt)) > 0 {
			t.Error("something was found")
		}
	})
}
