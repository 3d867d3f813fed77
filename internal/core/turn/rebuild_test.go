package turn_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"image"
	"image/png"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/core/admin"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/models/llm"
	"github.com/reckon/reckon/internal/models/media"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite"
)

func (w *world) tryInspect(c admin.Caller, r *coretest.Run, turn int) (inspection agent.Inspection, chunks int, err error) {
	var whole []byte
	for next := (&wire.Position{}); next != nil; chunks++ {
		chunk, err := w.Engine.Admin.ReadRequest(w.t.Context(), c, wire.ReadInput{Run: r.Name(), Name: strconv.Itoa(turn), From: *next})
		if err != nil {
			return inspection, chunks, err
		}
		whole = append(whole, chunk.Data...)
		next = chunk.Next
	}
	err = json.Unmarshal(whole, &inspection)
	return inspection, chunks, err
}

func (w *world) inspect(r *coretest.Run, turn int) agent.Inspection {
	w.t.Helper()
	inspection, _, err := w.tryInspect(w.Operator(), r, turn)
	w.Check(err)
	return inspection
}

// wantRebuilt has a worker that has learned nothing rebuild a run's turns, without a word to the model.
func (w *world) wantRebuilt(r *coretest.Run, sent ...testsuite.ModelRequest) {
	w.t.Helper()
	w.Restart()
	asked := len(w.Model.Requests())
	for i, request := range sent {
		got := w.inspect(r, i+1)
		if !got.Exact || !bytes.Equal(got.Body, request.Body) || got.Model != request.Model || got.API != request.API {
			w.t.Errorf("turn %d (%s) is\n%.3000s\nand the model got\n%.3000s", i+1, got.Caveat, got.Body, request.Body)
		}
	}
	w.WantRequests(asked)
}

func tinyPNG() []byte {
	var encoded bytes.Buffer
	_ = png.Encode(&encoded, image.NewGray(image.Rect(0, 0, 2, 2))) // a buffer takes all
	return encoded.Bytes()
}

func TestEveryTurnIsRebuiltByteForByteThroughFilesSearchAndSteering(t *testing.T) {
	for _, api := range apis {
		t.Run(api, func(t *testing.T) {
			thinking := testsuite.Reply{Reasoning: "hm <&>"}
			w := setUp(t, testsuite.Script(
				thinking.And("read_file", args{"path": "a.png"}),
				thinking.And("tool_search", args{"query": "refund"}),
				thinking.And("refund", order{"A17"}),
				testsuite.Say("done"),
			), coretest.WithTools(refunds("ok \u2028 é"), pages()), coretest.WithProfile("default", llm.Profile{API: api, Effort: "low"}),
				func(s *coretest.Settings) { s.Config.MaxTools = 1 })
			w.Put("a.png", string(tinyPNG()))
			request := w.InWorkspace("go")
			request.Attachments = []agent.Attachment{{Name: "b.png", URL: media.DataURL("image/png", tinyPNG())}}
			request.Tools.Ask = []string{"refund"}
			run := w.Start(request)
			pending := run.Await(agent.PendingApproval)
			run.Inbox = []agent.Steer{{Text: "AND HURRY", Key: "1"}}
			coretest.Decide(run, wire.SignalApprove, agent.Approval{ID: pending.ID, Approved: true})
			run.End(agent.Succeeded)

			sent := w.Model.Requests()
			if slices.Contains(sent[1].Tools, "refund") || !slices.Contains(sent[2].Tools, "refund") {
				t.Fatalf("the search changed %q to %q", sent[1].Tools, sent[2].Tools)
			}
			w.wantRebuilt(run, sent...)
			expect.Contains(t, w.inspect(run, 4).Text, "system\n  You are", "user\n  AND HURRY", `[call] refund {"id":"A17"}`, `[image/png "b.png"]`)
		})
	}
}

func TestTurnsAreRebuiltThroughCompactionWithTheLimitsThenKnown(t *testing.T) {
	w := setUp(t, reader(10, 2000, remark), coretest.WithTools(pages()), withWindow(8000))
	w.Reconfigure("default", func(m *llm.Profile) { m.ContextWindow = 0 })
	run := w.Start(agent.Request{Prompt: "go"})
	run.End(agent.Succeeded)
	if len(w.summaries()) == 0 {
		t.Fatal("nothing was summarized")
	}
	w.wantRebuilt(run, slices.DeleteFunc(w.Model.Requests(), asksForSummary)...)
}

func TestTurnOfAFallbackIsRebuiltWithWhatItsServerHadRefused(t *testing.T) {
	w := setUp(t, func(r testsuite.ModelRequest) testsuite.Reply {
		switch {
		case r.Model == "scripted":
			return testsuite.Reply{Status: 401}
		case r.MaxOutputTokens > 8192:
			return testsuite.Reply{Status: 400, Text: "max_tokens is too large"}
		}
		return testsuite.Say("done")
	}, coretest.WithProfile("default", llm.Profile{Fallback: []string{"backup"}}), coretest.WithProfile("backup", llm.Profile{Model: "claude-x", API: "anthropic"}))
	run := w.Start(agent.Request{Prompt: "go"})
	run.End(agent.Succeeded)
	w.WantRequests(3)
	w.wantRebuilt(run, w.LastRequest())
	if got := w.inspect(run, 1).Profile; got != "backup" {
		t.Errorf("the profile is %q", got)
	}
}

func TestRefusedRequestAndTheRecapThatReplacedItAreRebuilt(t *testing.T) {
	w := setUp(t, poisoned(testsuite.Reply{Status: 400, Text: "Bad request."}), coretest.WithTools(refunds("POISON")))
	refused := w.Start(coretest.InSession("Refund order A17."))
	refused.End(agent.Failed)
	sent := w.Model.Requests()
	tried := w.Start(coretest.InSession("Go on."))
	if !saysFresh(tried.End(agent.Succeeded)) {
		t.Fatal("there was no trial")
	}
	w.wantRebuilt(refused, sent...)
	w.wantRebuilt(tried, w.LastRequest())
}

func TestRequestThatCannotBeRebuiltExactlySaysSo(t *testing.T) {
	w := setUp(t, coretest.Always(testsuite.Say("done")))
	run := w.Start(agent.Request{Prompt: "go"})
	run.End(agent.Succeeded)
	wantCaveat := func(part string) {
		t.Helper()
		if got := w.inspect(run, 1); got.Exact || !strings.Contains(got.Caveat, part) || !json.Valid(got.Body) {
			t.Errorf("exact is %t, with the caveat %q and the body %s", got.Exact, got.Caveat, got.Body)
		}
	}

	w.Reconfigure("default", func(m *llm.Profile) { m.Model = "newer" })
	w.wantRebuilt(run, w.LastRequest())

	w.Reconfigure("default", func(m *llm.Profile) { m.ExtraBody = args{"temperature": 1} })
	wantCaveat("has changed")

	w.Check(w.Engine.Store.Write(t.Context(), func(tx *store.Tx) error {
		step := tx.Step(run.Key, 1)
		step.Asked = nil
		tx.PutStep(run.Key, 1, step)
		return nil
	}))
	wantCaveat("release 1")
}

func TestLargeRequestIsReadInChunksAndOnlyByItsTenant(t *testing.T) {
	w := setUp(t, coretest.Always(testsuite.Say("done")), withWindow(1_000_000))
	run := w.Start(agent.Request{Prompt: strings.Repeat("word ", 100_000), Scope: agent.Scope{Tenant: "acme"}})
	run.End(agent.Succeeded)

	caller := w.Operator()
	caller.Tenant = new("acme")
	got, chunks, err := w.tryInspect(caller, run, 1)
	if err != nil || chunks < 2 || !bytes.Equal(got.Body, w.LastRequest().Body) {
		t.Errorf("%d bytes came in %d chunks: %v", len(got.Body), chunks, err)
	}
	wantRefusal := func(turn int, want agent.Code) {
		t.Helper()
		_, _, err := w.tryInspect(caller, run, turn)
		if refusal, _ := errors.AsType[*agent.Error](err); refusal == nil || refusal.Code != want {
			t.Errorf("turn %d gave %v, want %s", turn, err, want)
		}
	}
	wantRefusal(0, agent.CodeInvalidRequest)
	wantRefusal(2, agent.CodeInvalidRequest)
	caller.Tenant = new("other")
	wantRefusal(1, agent.CodeNotFound)
}

// countedAPI is a provider that the worker's author added.
type countedAPI struct{ asked *int }

func (api countedAPI) Ask(context.Context, provider.Request, func(provider.Delta)) (provider.Reply, error) {
	*api.asked++
	return provider.Reply{Text: "done", Finish: provider.Complete}, nil
}

func TestAddedProviderIsNotAskedForAnInspectionAndItsKeyIsLeftOut(t *testing.T) {
	var asked int
	w := setUp(t, coretest.Always(testsuite.Say("unused")), coretest.WithProfile("default", llm.Profile{API: "own"}), func(s *coretest.Settings) {
		s.Providers = map[string]provider.Model{"own": countedAPI{&asked}}
	})
	run := w.Start(agent.Request{Prompt: "THE TASK"})
	run.End(agent.Succeeded)
	got := w.inspect(run, 1)
	if !got.Exact || asked != 1 {
		t.Errorf("the provider was asked %d times, and the caveat is %q", asked, got.Caveat)
	}
	expect.Contains(t, string(got.Body), "THE TASK", `"Key":""`)
}
