package job

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/reckon/reckon/agent"
)

func newPlace(t testing.TB) Place {
	data := t.TempDir()
	return Place{Dir: filepath.Join(data, "jobs"), Home: filepath.Join(data, "home"), DataDir: data, Root: t.TempDir()}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// reserved returns spec with a new ticket.
func reserved(t testing.TB, runner *Local, id string, spec Spec) Spec {
	t.Helper()
	spec.Ticket = rand.Text()
	if err := runner.Reserve(t.Context(), id, spec); err != nil {
		t.Fatal(err)
	}
	return spec
}

func start(t testing.TB, place Place, id string, spec Spec) *Local {
	t.Helper()
	if spec.Timeout == 0 {
		spec.Timeout = 5 * time.Minute
	}
	runner := NewLocal(place)
	if err := runner.Start(t.Context(), id, reserved(t, runner, id, spec)); err != nil {
		t.Fatal(err)
	}
	return runner
}

func runSpec(t testing.TB, place Place, spec Spec) Status {
	t.Helper()
	runner := start(t, place, "job", spec)
	status := must(runner.Wait(t.Context(), "job"))
	if err := os.RemoveAll(filepath.Join(place.Dir, "job")); err != nil {
		t.Fatal(err)
	}
	return status
}

func run(t testing.TB, place Place, command string) Status {
	t.Helper()
	return runSpec(t, place, Spec{Command: command})
}

func write(t testing.TB, path, content string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
		t.Fatal(err)
	}
}

// firstLine waits for a job to print one.
func firstLine(t *testing.T, runner *Local, id string) string {
	t.Helper()
	for range time.Tick(5 * time.Millisecond) {
		status := must(runner.Settle(t.Context(), id))
		if line, _, whole := strings.Cut(status.Output, "\n"); whole {
			return line
		} else if status.State != Running {
			t.Fatalf("the job printed no line: %+v", status)
		}
	}
	return ""
}

// marked returns the processes that have a word in their command line. A confined command
// knows its processes by other ids than the host does.
func marked(word string) []string {
	var pids []string
	for _, file := range must(filepath.Glob("/proc/[0-9]*/cmdline")) {
		if line, _ := os.ReadFile(file); strings.Contains(string(line), word) {
			pids = append(pids, filepath.Base(filepath.Dir(file)))
		}
	}
	return pids
}

// longSleep is an argument for sleep that no other process has.
func longSleep() string { return fmt.Sprint("300.", time.Now().UnixNano()) }

func needLinux(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux can follow a process tree")
	}
}

func TestStatusHasOutputExitAndChanges(t *testing.T) {
	for _, confined := range []bool{true, false} {
		place := newPlace(t)
		place.Config.Confine = &confined
		for _, name := range []string{"kept", "edited", "deleted"} {
			write(t, filepath.Join(place.Root, name), "1")
		}
		got := run(t, place, "cat; echo out; echo err >&2; printf 2 >edited; rm deleted; mkdir d .git; touch d/new .git/x; exit 3")
		want := Status{State: Exited, Output: "out\nerr\n", ExitStatus: 3, Changed: []string{"d/new", "deleted", "edited"}}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
		if got := run(t, place, "true").Changed; got == nil || len(got) > 0 {
			t.Errorf("true changed %#v", got)
		}
	}
}

func TestCommandInheritsNoEnvironment(t *testing.T) {
	t.Setenv("WORKER_SECRET", "hunter2")
	place := newPlace(t)
	place.Config.Env = map[string]string{"GREETING": "hello"}
	if got := run(t, place, "env").Output; strings.Contains(got, "hunter2") || !strings.Contains(got, "GREETING=hello") {
		t.Error(got)
	}
}

func TestNothingOutlivesItsCommand(t *testing.T) {
	needLinux(t)
	for _, command := range []string{
		"sleep LONG & echo started",
		"mkfifo p; setsid sh -c 'echo started >p; exec sleep LONG' & cat p",
		"mkfifo p; (setsid sh -c 'env -i sleep LONG & echo started >p; wait' &); cat p",
	} {
		for _, confined := range []bool{true, false} {
			place := newPlace(t)
			place.Config.Confine = &confined
			long := longSleep()
			status := run(t, place, strings.ReplaceAll(command, "LONG", long))
			if left := marked(long); status.Output != "started\n" || left != nil {
				t.Errorf("%s left %v: %+v", command, left, status)
			}
		}
	}
}

func TestDeadlineAndStopKillTheWholeTree(t *testing.T) {
	needLinux(t)
	long := longSleep()
	command := "trap '' TERM; setsid sh -c 'echo started; sleep " + long + "' & wait"
	t.Run("deadline", func(t *testing.T) {
		status := runSpec(t, newPlace(t), Spec{Command: command, Timeout: time.Second})
		if !status.TimedOut || status.ExitStatus != 137 || marked(long) != nil {
			t.Errorf("%+v", status)
		}
	})
	t.Run("stop", func(t *testing.T) {
		runner := start(t, newPlace(t), "job", Spec{Command: command})
		firstLine(t, runner, "job")
		if marked(long) == nil {
			t.Error("the command's processes cannot be found")
		}
		if status := must(runner.Stop(t.Context(), "job")); status.State != Exited || !status.Stopped || marked(long) != nil {
			t.Errorf("%+v", status)
		}
	})
}

func TestJobOutlivesItsStarter(t *testing.T) {
	if base := os.Getenv("STARTER_BASE"); base != "" {
		place := Place{Dir: base + "/jobs", Home: base + "/home", Root: base + "/root"}
		start(t, place, "job", Spec{Command: "until [ -e go ]; do sleep .01; done; echo done; exit 7"})
		_ = syscall.Kill(0, syscall.SIGKILL)
		select {}
	}
	base := t.TempDir()
	write(t, base+"/root/file", "")
	starter := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	starter.Env = append(os.Environ(), "STARTER_BASE="+base)
	starter.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // It kills its whole group.
	_ = starter.Run()

	runner := NewLocal(Place{Dir: base + "/jobs"})
	if status := must(runner.Settle(t.Context(), "job")); status.State != Running {
		t.Fatalf("%+v", status)
	}
	write(t, base+"/root/go", "")
	if status := must(runner.Wait(t.Context(), "job")); status.Output != "done\n" || status.ExitStatus != 7 {
		t.Errorf("%+v", status)
	}
}

func TestDeadSupervisorIsLostEvenOnceItsOrphansAreKilled(t *testing.T) {
	needLinux(t)
	long := longSleep()
	place := newPlace(t)
	place.Config.Confine = new(false) // or it could not name its supervisor
	runner := start(t, place, "job", Spec{Command: "sleep " + long + " & echo $PPID; wait"})
	if err := syscall.Kill(must(strconv.Atoi(firstLine(t, runner, "job"))), syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	if status := must(runner.Wait(t.Context(), "job")); status.State != Lost || status.Output == "" || marked(long) == nil {
		t.Errorf("%+v", status)
	}
	if status := must(runner.Stop(t.Context(), "job")); status.State != Lost {
		t.Errorf("%+v", status)
	}
	for marked(long) != nil {
		time.Sleep(time.Millisecond)
	}
}

func TestRacingStartsAndFencesAgreeWithTheWorld(t *testing.T) {
	place := newPlace(t)
	runner := NewLocal(place)
	for round := range 20 {
		id := strconv.Itoa(round)
		spec := reserved(t, runner, id, Spec{Command: "echo x >>" + id, Timeout: time.Minute})
		var racers sync.WaitGroup
		for range 2 {
			racers.Go(func() { _ = runner.Start(t.Context(), id, spec) })
		}
		time.Sleep(time.Duration(round*round) * 100 * time.Microsecond)
		state := must(runner.CallOff(t.Context(), id, spec.Ticket)).State
		if state == Running {
			state = must(runner.Wait(t.Context(), id)).State
		}
		racers.Wait()
		err := runner.Start(t.Context(), id, spec)

		lines, _ := os.ReadFile(filepath.Join(place.Root, id))
		fenced := state == NeverStarted && len(lines) == 0 && errors.Is(err, agent.ErrRejected)
		ranOnce := state == Exited && string(lines) == "x\n" && err != nil && !errors.Is(err, agent.ErrRejected)
		if !fenced && !ranOnce {
			t.Errorf("round %d: %s, wrote %q, and a late start gave %v", round, state, lines, err)
		}
	}
}

func TestBadStartIsRejectedWithItsCause(t *testing.T) {
	for cause, spoil := range map[string]func(*Place, *Spec){
		"NUL byte":                    func(_ *Place, s *Spec) { s.Command = "a\x00" },
		"the limit is":                func(_ *Place, s *Spec) { s.Command = strings.Repeat(" ", MaxCommand+1) },
		"/no/shell":                   func(p *Place, _ *Spec) { p.Config.Shell = "/no/shell" },
		"absolute paths":              func(p *Place, _ *Spec) { p.Config.Read = []string{"cache"} },
		"workspace is missing":        func(p *Place, _ *Spec) { p.Root += "/gone" },
		"contains the data directory": func(p *Place, _ *Spec) { p.Root = filepath.Dir(p.DataDir) },
		"cannot be enforced":          func(p *Place, _ *Spec) { p.Writable, p.Config.Confine = []string{}, new(false) },
	} {
		place := newPlace(t)
		spec := Spec{Command: "true", Timeout: time.Minute}
		spoil(&place, &spec)
		runner := NewLocal(place)
		spec = reserved(t, runner, "job", spec)
		err := runner.Start(t.Context(), "job", spec)
		if !errors.Is(err, agent.ErrRejected) || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v", cause, err)
		}
		if status := must(runner.CallOff(t.Context(), "job", spec.Ticket)); status.State != NeverStarted {
			t.Errorf("%s: %+v", cause, status)
		}
	}
	if _, err := NewLocal(newPlace(t)).Settle(t.Context(), "a/../b"); err == nil {
		t.Error("a path passed for an id")
	}
}

func TestLongestCommandRuns(t *testing.T) {
	if status := run(t, newPlace(t), "echo ok #"+strings.Repeat("x", MaxCommand-len("echo ok #"))); status.Output != "ok\n" {
		t.Errorf("%+v", status)
	}
}

func TestTailFollowsOffsets(t *testing.T) {
	runner := start(t, newPlace(t), "job", Spec{Command: "head -c 1000000 /dev/zero; printf abcdef"})
	must(runner.Wait(t.Context(), "job"))
	for _, c := range []struct {
		from  int64
		limit int
		want  string
	}{{0, 3, "def@1000003"}, {1000001, 99, "bcdef@1000001"}, {2000000, 99, "@1000006"}} {
		output, offset, err := runner.Tail(t.Context(), "job", c.from, c.limit)
		if got := fmt.Sprintf("%s@%d", output, offset); err != nil || got != c.want {
			t.Errorf("got %s, %v; want %s", got, err, c.want)
		}
	}
}
