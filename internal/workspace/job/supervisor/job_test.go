package supervisor

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/workspace/confine"
)

const ticket = "t1"

// eventually polls, since a supervisor speaks only through its directory.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for !holds() {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until", what)
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// reserved returns the plan of a script whose ticket is made.
func reserved(t *testing.T, script string) Plan {
	dir := Directory(filepath.Join(t.TempDir(), "job"))
	expect.NoError(t, dir.Reserve(ticket))
	return Plan{
		Dir:     dir,
		Ticket:  ticket,
		Root:    t.TempDir(),
		Timeout: 2 * time.Minute,
		Program: confine.Program{Args: []string{"/bin/sh", "-c", script}, Env: []string{"PATH=" + os.Getenv("PATH"), dir.Mark()}},
	}
}

func stateOf(t *testing.T, dir Directory) State {
	t.Helper()
	state, err := dir.State()
	expect.NoError(t, err)
	return state
}

// ended waits for the job's last record.
func ended(t *testing.T, dir Directory) Record {
	t.Helper()
	eventually(t, "the job has ended", func() bool { return stateOf(t, dir) != Running })
	record, err := dir.Read()
	expect.NoError(t, err)
	if record.Exit == nil {
		t.Fatalf("the job is %s, with no exit", stateOf(t, dir))
	}
	return record
}

// printedPID waits until a running job has printed a line, which must be a process id.
func printedPID(t *testing.T, dir Directory) int {
	t.Helper()
	var line string
	eventually(t, "the job has printed", func() bool {
		record, err := dir.Read()
		expect.NoError(t, err)
		line = string(record.Output.Head)
		return strings.HasSuffix(line, "\n")
	})
	pid, err := strconv.Atoi(strings.TrimSpace(line))
	expect.NoError(t, err)
	return pid
}

func exists(pid int) bool { return syscall.Kill(pid, 0) == nil }

// ledger returns what a plan's script has appended to the file of that name.
func ledger(p Plan) string {
	content, _ := os.ReadFile(filepath.Join(p.Root, "ledger")) // A script that never ran made none.
	return string(content)
}

func calledOff(t *testing.T, dir Directory, ticket string) bool {
	t.Helper()
	neverStarted, err := dir.CallOff(ticket)
	expect.NoError(t, err)
	return neverStarted
}

func TestRecordHasTheOutputTheStatusAndTheChanges(t *testing.T) {
	t.Parallel()
	p := reserved(t, "echo out; echo err >&2; mkdir .git d; touch .git/x d/new; exit 3")
	expect.NoError(t, Spawn(p))
	record := ended(t, p.Dir)
	if string(record.Output.Head) != "out\nerr\n" || record.Exit.Status != 3 || !slices.Equal(record.Exit.Changed, []string{"d/new"}) {
		t.Errorf("got %q and %+v", record.Output.Head, *record.Exit)
	}
}

func TestJobRunsOnceEvenWithANewTicket(t *testing.T) {
	t.Parallel()
	p := reserved(t, "echo x >>ledger")
	expect.NoError(t, Spawn(p))
	ended(t, p.Dir)

	p.Ticket = "t2"
	expect.NoError(t, p.Dir.Reserve(p.Ticket))
	if err := Spawn(p); err == nil {
		t.Error("a second start was accepted")
	}
	if calledOff(t, p.Dir, ticket) || calledOff(t, p.Dir, p.Ticket) {
		t.Error("a job that ran is said never to have started")
	}
	if got := ledger(p); got != "x\n" {
		t.Errorf("the ledger has %q", got)
	}
}

func TestOfAStartAndAFenceExactlyOneWins(t *testing.T) {
	t.Parallel()
	for round := range 8 {
		p := reserved(t, "echo x >>ledger")
		spawned := make(chan error)
		go func() { spawned <- Spawn(p) }()
		// The pause only moves the fence about within the supervisor's start.
		time.Sleep(time.Duration(round*round) * time.Millisecond)
		neverStarted := calledOff(t, p.Dir, ticket)
		err := <-spawned
		if err == nil {
			ended(t, p.Dir)
		}
		if ran := ledger(p) != ""; ran == neverStarted || ran != (err == nil) {
			t.Errorf("ran: %t, never started: %t, Spawn: %v", ran, neverStarted, err)
		}
	}
}

func TestCalledOffTicketIsNotRevivedByALateReserve(t *testing.T) {
	t.Parallel()
	p := reserved(t, "echo x >>ledger")
	if !calledOff(t, p.Dir, ticket) {
		t.Fatal("an untouched ticket proved nothing")
	}
	expect.NoError(t, p.Dir.Reserve(ticket))
	if err := Spawn(p); err == nil || ledger(p) != "" {
		t.Errorf("Spawn: %v; the ledger has %q", err, ledger(p))
	}
	if !calledOff(t, p.Dir, ticket) {
		t.Error("the proof was lost")
	}
}

func TestProgramThatCannotStartProvablyNeverRan(t *testing.T) {
	t.Parallel()
	p := reserved(t, "")
	p.Program.Args[0] = filepath.Join(p.Root, "missing")
	if err := Spawn(p); err == nil {
		t.Fatal("it started")
	}
	if p.Dir.Claimed() || !calledOff(t, p.Dir, ticket) {
		t.Error("the ticket was not given back")
	}
}

func TestDeletedDirectoryProvesNothing(t *testing.T) {
	t.Parallel()
	dir := reserved(t, "").Dir
	expect.NoError(t, os.RemoveAll(string(dir)))
	if calledOff(t, dir, ticket) || stateOf(t, dir) != Lost {
		t.Errorf("the job is %s, or was said never to have started", stateOf(t, dir))
	}
}

func TestCopiedTicketIsBarredButProvesNothing(t *testing.T) {
	t.Parallel()
	p := reserved(t, "echo x >>ledger")
	duplicate := filepath.Join(t.TempDir(), "copy")
	expect.NoError(t, os.WriteFile(duplicate, nil, 0o600))
	expect.NoError(t, os.Rename(duplicate, p.Dir.path(ticketPrefix+ticket)))
	if calledOff(t, p.Dir, ticket) || !p.Dir.Copied(ticket) {
		t.Error("a copy passed for the ticket")
	}
	if err := Spawn(p); err == nil || ledger(p) != "" {
		t.Errorf("Spawn: %v; the ledger has %q", err, ledger(p))
	}
}

func TestEachWayToEndAJobKillsItsChildrenAndIsRecorded(t *testing.T) {
	t.Parallel()
	const killed = 128 + int(syscall.SIGKILL)
	for name, c := range map[string]struct {
		then    string
		timeout time.Duration
		stop    bool
		want    Exit
	}{
		"it exits":               {then: "exit 0", timeout: time.Minute},
		"it kills itself":        {then: "kill -9 $$", timeout: time.Minute, want: Exit{Status: killed}},
		"it runs out of time":    {then: "wait", timeout: 2 * time.Second, want: Exit{Status: killed, TimedOut: true}},
		"it is asked to stop":    {then: "wait", timeout: time.Minute, stop: true, want: Exit{Status: killed, Stopped: true}},
		"its supervisor is told": {then: "kill $PPID; wait", timeout: time.Minute, want: Exit{Status: killed, Stopped: true}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := reserved(t, "sleep 100 & echo $!; "+c.then)
			p.Timeout = c.timeout
			expect.NoError(t, Spawn(p))
			child := printedPID(t, p.Dir)
			if c.stop {
				expect.NoError(t, p.Dir.RequestStop())
			}
			got := ended(t, p.Dir).Exit
			if got.Status != c.want.Status || got.TimedOut != c.want.TimedOut || got.Stopped != c.want.Stopped {
				t.Errorf("got %+v, want %+v", *got, c.want)
			}
			eventually(t, "the child is gone", func() bool { return !exists(child) })
		})
	}
}

func TestJobEndsWhenItsDirectoryIsTakenAway(t *testing.T) {
	t.Parallel()
	p := reserved(t, "echo $$; exec sleep 100")
	expect.NoError(t, Spawn(p))
	command := printedPID(t, p.Dir)
	expect.NoError(t, os.Rename(string(p.Dir), string(p.Dir)+".moved"))
	eventually(t, "the command is gone", func() bool { return !exists(command) })
}

func TestKilledSupervisorLeavesALostJobWithItsOutputSoFar(t *testing.T) {
	t.Parallel()
	p := reserved(t, "echo $PPID; exec sleep 100")
	t.Cleanup(p.Dir.KillOrphans)
	expect.NoError(t, Spawn(p))
	supervisor := printedPID(t, p.Dir)
	expect.NoError(t, syscall.Kill(supervisor, syscall.SIGKILL))
	eventually(t, "the job is lost", func() bool { return stateOf(t, p.Dir) == Lost })

	record, err := p.Dir.Read()
	if err != nil || record.Exit != nil || record.Output.Total == 0 {
		t.Errorf("got %+v, %v", record, err)
	}
	if calledOff(t, p.Dir, ticket) {
		t.Error("a job that ran is said never to have started")
	}
}

func TestTornOutputIsPassedOverButATornExitIsAnError(t *testing.T) {
	t.Parallel()
	dir := reserved(t, "").Dir
	expect.NoError(t, os.WriteFile(dir.path(outputFile), []byte(`{"Output":{"Tot`), 0o600))
	if record, err := dir.Read(); err != nil || record.Output.Total != 0 {
		t.Errorf("with torn output: %+v, %v", record, err)
	}
	expect.NoError(t, os.WriteFile(dir.path(exitFile), []byte(`{"Exit":{"Sta`), 0o600))
	if record, err := dir.Read(); err == nil {
		t.Errorf("a torn exit was read as %+v", record)
	}
}

func TestTooManyChangesAreUnavailableAndNotNone(t *testing.T) {
	t.Parallel()
	quiet := reserved(t, "true")
	expect.NoError(t, Spawn(quiet))
	if got := ended(t, quiet.Dir).Exit.Changed; got == nil || len(got) > 0 {
		t.Errorf("with no change: %#v", got)
	}
	busy := reserved(t, "touch $(seq "+strconv.Itoa(maxChanged+1)+")")
	expect.NoError(t, Spawn(busy))
	if got := ended(t, busy.Dir).Exit.Changed; got != nil {
		t.Errorf("got a list of %d changes", len(got))
	}
}

func TestHintNamesTheSettingThatWouldHelp(t *testing.T) {
	t.Parallel()
	online := confine.Policy{Network: true, ClosedPorts: []int{7233}}
	for _, c := range []struct {
		output string
		policy confine.Policy
		want   []string
	}{
		{"FAIL: want 2, got 3", confine.Policy{}, nil},
		{"Could not resolve host", confine.Policy{}, []string{"commands.network"}},
		{"Could not resolve host", online, nil},
		{"connect: permission denied", online, []string{"[7233]", "commands.write"}},
		{"EACCES: open a.txt", confine.Policy{Writable: []string{}}, []string{"commands.write", "workspace.writable"}},
		{"Permission denied", confine.Policy{ReadingOnly: true}, []string{"plan mode"}},
	} {
		got := hints(c.output, c.policy)
		if !slices.EqualFunc(got, c.want, strings.Contains) {
			t.Errorf("%q under %+v: got %q, want %q", c.output, c.policy, got, c.want)
		}
	}
}
