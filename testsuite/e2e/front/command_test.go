package front

import (
	"encoding/csv"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

// command runs the reckon command with only a URL and a token, and returns what it prints.
func (w *world) command(status int, args ...string) string {
	w.t.Helper()
	p := rig.Spawn(w.t, []string{"RECKON_URL=" + w.url, "RECKON_TOKEN=" + opsToken, "RECKON_DATA_DIR=" + w.t.TempDir()}, rig.SlimBinary(w.t), args...)
	if got := p.Wait(w.t); got != status {
		w.t.Fatalf("reckon %q ended with %d, want %d:\n%s%s", args, got, status, p.Stdout(), p.Stderr())
	}
	return p.Stdout() + p.Stderr()
}

func TestCommandsAnswerWhoApprovedWhichRefund(t *testing.T) {
	w := newWorld(t, worker.Options{})
	project := w.Options.Config.TaskQueue
	file := filepath.Join(t.TempDir(), "request.yaml")
	rig.WriteFile(t, file, "prompt: refund =cmd()\nscope: {tenant: '=acme', project: "+project+"}\nmetadata: {order: A7}")
	id := strings.TrimSpace(w.command(0, "run", "-f", file, "--detach"))
	rig.State(t, w.Client.Get(id), agent.StateNeedsApproval)
	left := w.Run(agent.Request{Prompt: "transfer B2", OnUnknown: agent.Stop, Scope: agent.Scope{Project: project}})

	expect.Contains(t, w.command(0, "pending"), "run "+id+" is waiting for approval of refund", "cannot tell whether transfer took effect", "--url "+w.url)
	w.command(0, "approve", id)
	w.command(0, "reconcile", left.RunID, "--digest", left.Unresolved[0].Digest, "--verdict", "applied", "--effects-stopped", "--evidence", "on the statement")
	expect.Contains(t, w.command(0, "wait", id), "paid 4900 cents")
	expect.Equal(t, "what still waits", w.command(0, "pending", "--json"), "[]\n")

	rows, err := csv.NewReader(strings.NewReader(w.command(0, "effects", "--tool", "refund", "--from", "7d", "--csv"))).ReadAll()
	expect.NoError(t, err)
	expect.Equal(t, "rows", len(rows), 2)
	expect.Contains(t, strings.Join(rows[1], "|"), "|"+id+"|'=acme|refund|{", "|settled|applied|ops||paid 4900 cents|")
	expect.Contains(t, w.command(0, "effects", "--tool", "transfer", "--json"), `"state":"decided","outcome":"applied"`, `"decided_by":"ops"`)
	expect.Equal(t, "effects before last week", w.command(0, "effects", "--to", "7d", "--json"), "[]\n")

	listed := func(filters ...string) string {
		return w.command(0, append([]string{"list", "--project", project}, filters...)...)
	}
	rig.Eventually(t, "both have ended in the list", func() bool {
		return strings.Contains(listed("--outcome", "succeeded", "--metadata", "order=A7", "--from", "1h"), id) && strings.Contains(listed("--outcome", "unknown"), left.RunID)
	})
	for _, filters := range [][]string{{"--metadata", "order=B2"}, {"--to", "1h"}, {"--outcome", "failed"}} {
		expect.Equal(t, "lines with "+filters[0], strings.Count(listed(filters...), "\n"), 1)
	}
	expect.Contains(t, w.command(0, "transcript", id, "--format", "html"), "<strong>Done</strong>", "approved</span> by <b>ops</b>")
	expect.Contains(t, w.command(2, "gc"), "does not offer reckon gc")
}

func filesWith(t *testing.T, dir, marker string) (found []string) {
	t.Helper()
	expect.NoError(t, filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && strings.Contains(rig.ReadFile(t, name), marker) {
			found = append(found, strings.TrimPrefix(name, dir))
		}
		return err
	}))
	return found
}

// The data directory has the store, the checkpoints, and Temporal's database with every history.
func TestErasedContentIsInNoFileOfTheDataDirectory(t *testing.T) {
	rig.Long(t)
	t.Parallel()
	const first, second, kept = "zebrafinch", "nightheron", "kingfisher"
	dir := t.TempDir()
	model := testsuite.NewModel(t, newScript(t).respond)
	env := []string{"RECKON_DATA_DIR=" + dir, "OPENAI_BASE_URL=" + model.URL, "RECKON_MODEL=scripted"}
	config := filepath.Join(t.TempDir(), "reckon.yaml")
	rig.WriteFile(t, config, "agents: {desk: {scope: {tenant: acme, project: p}}}")
	dev := rig.Spawn(t, env, rig.Binary(t), "dev", "--port", "0", "--ui-port", "0", "--config", config)
	runs := api(dev.Await(t, `ready.* http=(\S+)\s`)[1], "")
	reckon := func(status int, args ...string) string {
		t.Helper()
		p := rig.Spawn(t, env, rig.Binary(t), args...)
		expect.Equal(t, fmt.Sprint("the exit status of ", args), p.Wait(t), status)
		return p.Stdout() + p.Stderr()
	}
	start := func(marker string, request agent.Request) *client.Run {
		request.Metadata = map[string]string{"about": marker}
		request.Workspace = new(agent.Workspace)
		request.Stream = true
		run, err := runs.Start(t.Context(), "", request)
		expect.NoError(t, err)
		return run
	}
	ids := map[string]string{}
	for marker, scope := range map[string]agent.Scope{first: {Tenant: "acme", Project: "p", Session: first}, second: {Tenant: "acme"}, kept: {Session: "acme"}} {
		run := start(marker, agent.Request{Prompt: "edit " + marker, Scope: scope, Tools: agent.ToolSet{Ask: []string{"edit_file"}}})
		rig.State(t, run, agent.StateNeedsApproval)
		if marker == first {
			expect.Contains(t, reckon(1, "erase", "acme/p/"+first, "--yes"), "is live")
		}
		expect.NoError(t, run.Approve(t.Context(), agent.Approval{Approved: true, By: "reviewer", Message: marker}))
		rig.Result(t, run, agent.Succeeded)
		rig.Result(t, start(marker, agent.Request{Prompt: "run echo " + marker + " | tee log", Scope: scope}), agent.Succeeded)
		rig.Result(t, start(marker, agent.Request{Prompt: marker, Scope: scope, Model: "absent"}), agent.Failed)
		expect.Contains(t, reckon(0, "transcript", run.ID()), marker) // through a console
		ids[marker] = run.ID()
	}

	rig.Result(t, start(first, agent.Request{Prompt: first, Agent: "desk", Scope: agent.Scope{Session: first}, Model: "absent"}), agent.Failed)
	rig.Eventually(t, "Temporal lists all the runs", func() bool { return strings.Contains(reckon(2, "erase", "acme/p/"+first), "1 session and 4 runs") })
	reckon(2, "erase", "acme/", "--yes")
	expect.Contains(t, reckon(2, "erase", "acme", "--yes"), "both a session and a tenant")
	expect.Contains(t, strings.Join(filesWith(t, dir, first), " "), "/store.db", "/temporal/temporal.db", "/checkpoints/", "/workspaces/")
	for _, erasure := range [][2]string{{"acme/p/" + first, first}, {"acme//", second}} {
		expect.Contains(t, strings.Join(filesWith(t, dir, erasure[1]), " "), "/store.db")
		expect.Contains(t, reckon(0, "erase", erasure[0], "--yes"), "erased ")
		expect.Equal(t, "files that have "+erasure[1], filesWith(t, dir, erasure[1]), nil)
		reckon(1, "status", ids[erasure[1]])
	}
	expect.Contains(t, reckon(0, "effects", "--tenant", "acme", "--tool", "edit_file"), ids[first], ids[second], "applied", "reviewer", "(deleted)")
	expect.Contains(t, reckon(0, "diff", ids[kept]), kept)
	again, err := runs.Start(t.Context(), ids[second], agent.Request{Prompt: "edit again", Workspace: new(agent.Workspace)})
	expect.NoError(t, err)
	expect.Equal(t, "a repeat's error", rig.Result(t, again, agent.Failed).Error.Code, agent.CodeIDConflict)
	rig.Result(t, start(kept, agent.Request{Prompt: "edit on", Scope: agent.Scope{Tenant: "acme"}}), agent.Succeeded)
}
