package front

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/web"
	"github.com/reckon/reckon/internal/web/exchange"
	"github.com/reckon/reckon/internal/workspace/confine"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

func TestServiceWithOnlyAURLTakesARunFromItsStartToItsAudit(t *testing.T) {
	w := newWorld(t, worker.Options{})
	ctx := t.Context()
	acme := api(w.url, acmeToken)
	id := w.Options.Config.TaskQueue + "/../a ?#%"
	request := agent.Request{Prompt: "edit it", Workspace: new(agent.Workspace), Tools: agent.ToolSet{Ask: []string{"edit_file"}}, Metadata: map[string]string{"id": id}}
	run, err := acme.Start(ctx, id, request)
	expect.NoError(t, err)
	_, err = acme.Start(ctx, id, request)
	expect.NoError(t, err)
	_, err = acme.Start(ctx, id, agent.Request{Prompt: "other"})
	wantCode(t, err, agent.CodeIDConflict)

	var last agent.Event
	for last, err = range run.Watch(ctx, "") {
		expect.NoError(t, err)
		if last.Type == agent.EventPending {
			expect.Equal(t, "pending", all(t, acme.Pending(ctx, "")), []agent.Pending{*last.Data.Pending})
			wantCode(t, run.Approve(ctx, agent.Approval{Approved: true, Digest: "other"}), agent.CodeStaleDigest)
			expect.NoError(t, run.Approve(ctx, agent.Approval{Approved: true, By: "forged", Message: "fine"}))
		}
	}
	status, err := run.Status(ctx)
	expect.NoError(t, err)
	expect.Equal(t, "the result in the status", status.Result, last.Data.Result)
	expect.Equal(t, "changed", rig.Result(t, run, agent.Succeeded).Changed, []string{"limits.go"})

	file, fileErr := run.File(ctx, "limits.go")
	patch, patchErr := run.Diff(ctx)
	report, reportErr := run.Report(ctx)
	inspection, inspectionErr := run.Inspect(ctx, 1)
	expect.NoError(t, errors.Join(fileErr, patchErr, reportErr, inspectionErr))
	expect.Contains(t, string(file), "retries = 5")
	expect.Contains(t, string(patch), "+const retries = 5")
	expect.Contains(t, string(inspection.Body), "edit it")
	expect.Contains(t, fmt.Sprint(report.Decisions), "acme-app approved edit_file: limits.go fine")
	expect.Equal(t, "messages", len(all(t, run.Transcript(ctx))), 6)
	_, err = run.File(ctx, "../store.db")
	wantCode(t, err, agent.CodeInvalidRequest)

	edits := all(t, acme.Effects(ctx, agent.EffectFilter{Tool: "edit_file", From: status.Started}))
	expect.Equal(t, "who approved the edit", fmt.Sprintln(len(edits), edits[0].ApprovedBy, edits[0].Outcome), "1 acme-app applied\n")
	expect.Equal(t, "model calls", all(t, acme.Usage(ctx, agent.UsageFilter{}))[0].Usage.ModelCalls, 3)
	rig.Eventually(t, "the list has the run", func() bool {
		listed := all(t, acme.List(ctx, client.Filter{Outcome: agent.Succeeded, Metadata: "id=" + url.QueryEscape(id)}))
		return len(listed) == 1 && listed[0].RunID == id
	})
	expect.Equal(t, "workflows", workflowTypes(t, w.Temporal, w.Options.Config.TaskQueue, 1), map[string]int{agent.WorkflowType: 1})
}

func TestStreamResumesByCursorAndEndsHoweverTheRunDoes(t *testing.T) {
	w := newWorld(t, worker.Options{})
	events := func(run *client.Run, cursor string) reply {
		return w.send(opsToken, "GET", "/v1/runs/"+run.ID()+"/events", "", "Last-Event-ID", cursor)
	}
	plain := w.Start(agent.Request{Prompt: "hello\n\ndata: forged"})
	whole := events(plain, "").want(t, http.StatusOK, `"outcome":"succeeded"`).body
	cursors := regexp.MustCompile(`(?m)^id: (.*)$`).FindAllStringSubmatch(whole, -1)
	expect.Equal(t, "lines of data", strings.Count(whole, "\ndata: "), len(cursors))
	expect.Equal(t, "events after the first", strings.Count(events(plain, cursors[0][1]).body, "\ndata: "), len(cursors)-1)
	events(plain, cursors[len(cursors)-1][1]).want(t, http.StatusNoContent)
	events(plain, "nonsense").want(t, http.StatusBadRequest, "not a cursor")
	events(w.Client.Get("absent"), "").want(t, http.StatusNotFound)
	events(w.Start(agent.Request{Prompt: "hello", Model: "absent"}), "").want(t, http.StatusOK, `"type":"done"`, "invalid_request")

	parked := w.Start(agent.Request{Prompt: "refund A7"})
	rig.State(t, parked, agent.StateNeedsApproval)
	expect.NoError(t, w.Temporal.TerminateWorkflow(t.Context(), parked.ID(), "", "test"))
	events(parked, "").want(t, http.StatusOK, `"type":"done"`, `"code":"terminated"`)
}

func TestLiveTextReachesAWatcherOnAnotherWorker(t *testing.T) {
	t.Parallel()
	hold := make(chan struct{})
	respond := testsuite.Script(testsuite.Reply{Text: "early words", Hold: hold})
	serving := rig.InProcess(t, respond, worker.Options{})
	// It has the same store, and a queue of its own, so that it takes no task of the run's.
	config := worker.Config{Store: filepath.Join(serving.Options.Config.DataDir, "store.db"), HTTP: worker.HTTP{Listen: "127.0.0.1:0"}}
	watching := rig.InProcess(t, respond, worker.Options{Config: config})
	// The first worker stores its text only once it has seen the second.
	rig.Eventually(t, "live text comes through the store", func() bool {
		run := serving.Start(agent.Request{Prompt: "go", Stream: true})
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		for event := range api(watching.Worker.URL(), "").Get(run.ID()).Watch(ctx, "") {
			if event.Type == agent.EventText {
				return strings.HasPrefix("early words", event.Data.Text)
			}
		}
		return false
	})
	close(hold)
}

func TestClientWaitsAndWatchesThroughAKillOfTheWorker(t *testing.T) {
	f, s := newFleet(t)
	victim := f.Embedded()
	run, err := api("http://"+f.Config.HTTP.Listen, opsToken).Start(t.Context(), "", agent.Request{Prompt: "refund A7"})
	expect.NoError(t, err)
	var told []agent.EventType
	for event, err := range run.Watch(t.Context(), "") {
		expect.NoError(t, err)
		told = append(told, event.Type)
		if event.Type == agent.EventPending {
			victim.Kill()
			f.Embedded()
			expect.NoError(t, run.Approve(t.Context(), agent.Approval{Approved: true}))
		}
	}
	expect.Equal(t, "events", fmt.Sprint(told), "[message message usage pending decided tool_started tool_finished message usage done]")
	rig.Result(t, run, agent.Succeeded)
	s.wantPaid(t, "A7 4900")
}

func TestEveryRouteRefusesStrangersAndOtherTenants(t *testing.T) {
	const marker = "zebrafinch"
	w := newWorld(t, worker.Options{})
	scope := agent.Scope{Tenant: "acme", Project: "support", Session: "thread"}
	run := w.Start(agent.Request{Prompt: "edit " + marker, Scope: scope, Workspace: new(agent.Workspace), Tools: agent.ToolSet{Ask: []string{"edit_file"}}})
	pending := rig.State(t, run, agent.StateNeedsApproval).Pending[0]
	paths := strings.NewReplacer("{id}", run.ID(), "{path...}", "limits.go", "{turn}", "1", "{artifact}", "a", "{agent}", "support", "{chat}", "thread", "{$}", "")
	about := `"id": "` + pending.ID + `"`
	bodies := map[string]string{
		"startRun":  `{"prompt": "hello"}`,
		"send":      `{"prompt": "hello", "idempotency_key": "k", "scope": {"tenant": "acme", "project": "support", "session": "thread"}}`,
		"erase":     `{"scope": {"tenant": "acme"}}`,
		"approve":   `{` + about + `, "approved": true}`,
		"answer":    `{` + about + `, "text": "yes"}`,
		"reconcile": `{` + about + `, "verdict": "abandon", "evidence": "none"}`,
		"complete":  `{` + about + `, "result": "done"}`,
		"steer":     `{"text": "hello"}`,
		"agUI":      `{"threadId": "thread", "resume": [{"interruptId": "` + pending.ID + `", "status": "resolved", "payload": true}]}`,
		"aiSDK":     `{"id": "thread", "messages": [{"role": "assistant", "parts": [{"state": "approval-responded", "approval": {` + about + `, "approved": true}}]}]}`,
		"a2a":       `{"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": {"messageId": "m", "taskId": "` + run.ID() + `", "parts": [{"text": "yes"}]}}}`,
	}
	// These answer with what is the caller's own, or nobody's.
	answered := []string{"", "listRuns", "listPending", "listEffects", "listUsage", "resumeAISDK", "getAgentCard", "a2a"}
	for _, route := range web.Routes {
		path := paths.Replace(route.Path)
		for _, token := range []string{"", "not-a-token-at-all"} {
			// Guesses are limited too.
			if got := w.send(token, route.Method, path, bodies[route.Name]); got.status != http.StatusUnauthorized && got.status != http.StatusTooManyRequests {
				t.Errorf("%s %s with the token %q: %d", route.Method, path, token, got.status)
			}
		}
		got := w.send(otherToken, route.Method, path, bodies[route.Name])
		mayAnswer := slices.Contains(answered, route.Name) && !strings.Contains(route.Path, "{id}")
		refused := got.status == http.StatusNotFound || got.status == http.StatusForbidden || got.status == http.StatusConflict || route.Open
		if !mayAnswer && !refused || strings.Contains(got.body, marker) || strings.Contains(got.body, pending.ID) || got.status == http.StatusOK && strings.Contains(got.body, `"acme"`) {
			t.Errorf("%s %s for another tenant: %d %.300s", route.Method, path, got.status, got.body)
		}
		if slices.ContainsFunc(route.Query, func(p web.Parameter) bool { return p.Name == "tenant" }) {
			w.send(otherToken, "GET", path+"?tenant=acme", "").want(t, http.StatusForbidden)
		}
	}
	w.send(acmeToken, "GET", "/", "").want(t, http.StatusOK, marker, pending.ID)
	expect.Equal(t, "what waits", rig.State(t, run, agent.StateNeedsApproval).Pending, []agent.Pending{pending})
}

func TestMistakesAreRefusedWithTheirCause(t *testing.T) {
	w := newWorld(t, worker.Options{
		Config: worker.Config{HTTP: worker.HTTP{Origins: []string{"https://app.example.com"}}},
		Authorize: func(_ context.Context, d agent.Decision) error {
			return fmt.Errorf("%s may not approve", d.Approval.By)
		},
	})
	run := w.Start(agent.Request{Prompt: "refund A7"})
	rig.State(t, run, agent.StateNeedsApproval)
	approve := "/v1/runs/" + run.ID() + "/approve"
	const yes = `{"approved": true, "by": "the boss"}`
	w.send(opsToken, "POST", approve, "\uFEFF"+yes).want(t, http.StatusForbidden, `"accepted":false`, `"error":{"code":"unauthorized","reason":"ops may not approve"`)
	w.send(opsToken, "POST", approve, yes, "Origin", "https://elsewhere.example.com").want(t, http.StatusForbidden, "http.origins")
	w.send(opsToken, "POST", approve, yes, "Host", "rebound.example.com").want(t, http.StatusForbidden, "http.hosts")
	w.send(opsToken, "POST", approve, `{}`).want(t, http.StatusBadRequest, "approved must be true or false")
	w.send(opsToken, "POST", approve, `{"ok": true}`).want(t, http.StatusBadRequest, "its fields are id, ")
	w.send(opsToken, "POST", approve, strings.Repeat("[", 1000)+strings.Repeat("]", 1000)).want(t, http.StatusBadRequest, "nested")
	w.send(opsToken, "POST", "/v1/runs", strings.Repeat(" ", exchange.MaxBody+1)).want(t, http.StatusRequestEntityTooLarge, "4096 KiB")
	w.send(opsToken, "POST", "/v1/runs", `{"promt": "x"}`).want(t, http.StatusBadRequest, "promt")
	w.send(opsToken, "GET", approve, "").want(t, http.StatusMethodNotAllowed, "takes POST")
	w.send(opsToken, "GET", "/v1/effects?tol=refund", "").want(t, http.StatusBadRequest, "tool tenant")
	w.send(opsToken, "GET", "/v1/effects?from=yesterday", "").want(t, http.StatusBadRequest, "RFC 3339")
	w.send(opsToken, "GET", "/v1/runs?cursor=AAAA", "").want(t, http.StatusBadRequest, "not a cursor")
	w.send(opsToken, "GET", "/v1/runs?state=stuck", "").want(t, http.StatusBadRequest, "needs_approval")
	w.send(opsToken, "PUT", "/v1/runs/caf%C3%A9", `{"prompt": "x"}`).want(t, http.StatusBadRequest, "ASCII")
	w.send(opsToken, "GET", "/v1/runs/%ff%00", "").want(t, http.StatusNotFound)
	preflight := w.send("", "OPTIONS", "/ag-ui/support", "", "Origin", "https://app.example.com").want(t, http.StatusNoContent)
	expect.Equal(t, "the origin that may call", preflight.header.Get("Access-Control-Allow-Origin"), "https://app.example.com")
	w.wantPaid(t)
}

func TestHandlerWorksUnderAPathOfAnotherServer(t *testing.T) {
	w := newWorld(t, worker.Options{})
	server := httptest.NewServer(http.StripPrefix("/agents", w.Worker.Handler()))
	defer server.Close()
	w.url = server.URL + "/agents"
	run, err := api(w.url, opsToken).Start(t.Context(), "", agent.Request{Prompt: "hello"})
	expect.NoError(t, err)
	rig.Result(t, run, agent.Succeeded)

	path := "runs/" + run.ID()
	w.send("", "GET", "/"+path, "", "Accept", "text/html").want(t, http.StatusUnauthorized, `action="./../sign-in"`, `value="`+path)
	signedIn := w.send("", "POST", "/sign-in", "token="+opsToken+"&next="+path).want(t, http.StatusSeeOther)
	expect.Equal(t, "where it leads", signedIn.header.Get("Location"), "./"+path)
	cookie, _, _ := strings.Cut(signedIn.header.Get("Set-Cookie"), ";")
	w.send("", "GET", "/"+path, "", "Cookie", cookie).want(t, http.StatusOK, "<strong>Done</strong>", "Sign out")
}

func TestCommandWithTheNetworkCannotReachThePort(t *testing.T) {
	if reason := confine.Unsupported(); reason != "" {
		t.Skip(reason)
	}
	w := newWorld(t, worker.Options{Config: worker.Config{Commands: worker.Commands{Network: true}}})
	other := httptest.NewServer(http.NotFoundHandler())
	defer other.Close()
	for address, want := range map[string]string{w.url: "Permission denied", other.URL: "exit status 0"} {
		connect := "run exec 3<>/dev/tcp/" + strings.Replace(strings.TrimPrefix(address, "http://"), ":", "/", 1)
		expect.Contains(t, w.Run(agent.Request{Prompt: connect, Workspace: new(agent.Workspace)}).Text, want)
	}
}

func TestAuditNamesWhoGrantedACallAndShowsAChildAsStarted(t *testing.T) {
	w := newWorld(t, worker.Options{})
	run := w.Start(agent.Request{Prompt: "write twice", Workspace: new(agent.Workspace), Tools: agent.ToolSet{Ask: []string{"write_file"}}})
	rig.State(t, run, agent.StateNeedsApproval)
	expect.NoError(t, run.Approve(t.Context(), agent.Approval{Approved: true, Grant: agent.GrantPattern, By: "reviewer"}))
	rig.Result(t, run, agent.Succeeded)
	w.Run(agent.Request{Prompt: "delegate it", Roles: []agent.Role{{Name: "helper"}}})
	var audit []string
	for _, e := range all(t, w.Client.Effects(t.Context(), agent.EffectFilter{})) {
		audit = append(audit, e.Tool+" "+string(e.Outcome)+" "+e.ApprovedBy)
	}
	expect.Equal(t, "the audit", audit, []string{"write_file applied reviewer", "write_file applied reviewer", "delegate applied "})
	w.send(opsToken, "GET", "/v1/runs/"+run.ID()+"/files/notes/below", "").want(t, http.StatusNotFound)
	w.send(acmeToken, "POST", "/v1/erase", `{"scope": {"session": ""}}`).want(t, http.StatusBadRequest, "names a session")
}
