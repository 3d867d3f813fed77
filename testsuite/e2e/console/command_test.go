package console

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

func TestCommandsReadAndOperate(t *testing.T) {
	rig.Long(t)
	t.Parallel()
	const content = "raw \x1b[31m bytes\r\n"
	f := rig.NewFleet(t, rig.Shared(t), plays{"go": {write("a", content), testsuite.Say("<script>\x1b[2J")}}.respond)
	host := f.Worker().Host
	run := f.Start(agent.Request{Prompt: "go", Scope: agent.Scope{Tenant: "t", Project: "p", Session: "s"}, Workspace: &agent.Workspace{Root: f.Workspace}})
	id := run.ID()
	reckon := func(status int, args ...string) string {
		t.Helper()
		p := f.Command(args...)
		if got := p.Wait(t); got != status {
			t.Fatalf("reckon %q exited with %d, want %d\n%s%s", args, got, status, p.Stdout(), p.Stderr())
		} else if status != 0 {
			return p.Stderr()
		}
		return p.Stdout()
	}

	var events []agent.Event
	for line := range strings.Lines(reckon(0, "watch", id, "--json")) {
		events = append(events, agent.Event{})
		expect.NoError(t, json.Unmarshal([]byte(line), &events[len(events)-1]))
	}
	expect.Equal(t, "watched", cursors(events), cursors(all(t, run.Watch(t.Context(), ""))))
	for _, shown := range []string{reckon(0, "watch", id), reckon(0, "transcript", id)} {
		expect.Contains(t, shown, "write_file", "<script>")
		lacks(t, shown, "\x1b")
	}
	expect.Contains(t, reckon(0, "transcript", id, "--format", "html"), "&lt;script&gt;")
	expect.Equal(t, "JSON lines", strings.Count(reckon(0, "transcript", id, "--json"), "\n"), 4)
	expect.Equal(t, "the file", reckon(0, "get", id, "a"), content)
	dir := t.TempDir()
	gitApply(t, dir, []byte(reckon(0, "diff", id)))
	expect.Equal(t, "the patched file", rig.ReadFile(t, filepath.Join(dir, "a")), content)
	expect.Contains(t, reckon(0, "rewind", id, "--turn", "1"), "restored 1 file")

	reckon(0, "session", "fork", "t/p/s", "t/p/copy")
	expect.Contains(t, reckon(0, "session", "list"), "t/p/s ", "t/p/copy ", id)
	expect.Contains(t, reckon(0, "usage", "--by", "month", "--from", "2000-01-01", "--json"), `"tenant":"t"`, `"model_calls":2`)
	expect.Contains(t, reckon(0, "host", "list"), host)
	expect.Contains(t, reckon(0, "doctor"), "temporal", "workers", "store", "search attributes", "confinement", "disk space", "model default")
	expect.Equal(t, "sandboxes", reckon(0, "sandbox", "list", "--json")+reckon(0, "sandbox", "sweep", "--dry-run", "--json"), "[]\n[]\n")
	expect.Contains(t, reckon(0, "gc", "--older-than", "0s", "--sessions", "--dry-run"), "would delete 1 run")
	reckon(0, "session", "delete", "t/p/s")

	expect.Contains(t, reckon(1, "transcript", id), "deleted")
	expect.Contains(t, reckon(1, "host", "retire", "nowhere", "--evidence", "none"), "no host")
	expect.Contains(t, reckon(2, "transcript", id, "--format", "pdf"), "pdf")
	expect.Contains(t, reckon(2, "rewind", id), "turn")
	expect.Contains(t, reckon(2, "session", "lsit"), "lsit")
}
