//go:build linux

package remote_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/system/disk/disktest"
	"github.com/reckon/reckon/internal/workspace/job"
	"github.com/reckon/reckon/internal/workspace/remote"
)

func TestStatusTellsHowACommandEnded(t *testing.T) {
	t.Parallel()
	const hostile = "it's $(echo expanded) `echo too`\n\\"
	w := newWorld(t, remote.Options{Env: map[string]string{"NOTE": hostile}})
	for i, c := range []struct {
		command string
		want    job.Status
	}{
		{"cat; echo out; echo err >&2; exit 124", job.Status{Output: "out\nerr\n", ExitStatus: 124}},
		{`printf '%s\377' "$NOTE"`, job.Status{Output: hostile + "?"}},
		{"kill -KILL $$", job.Status{ExitStatus: 137}},
		{"trap '' TERM; kill 0; echo on", job.Status{Output: "on\n"}},
		{"mkdir d; touch a b 'd/c\nd' same", job.Status{Changed: []string{"a", "b", "d/c\nd", "same"}}},
		{"rm a; chmod +x b", job.Status{Changed: []string{"a", "b"}}},
		{"echo long #" + strings.Repeat("x", 300<<10), job.Status{Output: "long\n"}},
	} {
		c.want.State = job.Exited
		c.want.Changed = append([]string{}, c.want.Changed...)
		if diff := cmp.Diff(c.want, w.run(strconv.Itoa(i), c.command)); diff != "" {
			t.Errorf("%.60q:\n%s", c.command, diff)
		}
	}
}

func TestJobStartsOnceHoweverOftenItIsAsked(t *testing.T) {
	t.Parallel()
	w := newWorld(t, remote.Options{})
	spec := w.reserved("j", job.Spec{Command: "echo once >>log"})
	w.server.CutStreams(3)
	var starters sync.WaitGroup
	for range 4 {
		starters.Go(func() {
			if err := w.Start(t.Context(), "j", spec); errors.Is(err, agent.ErrRejected) {
				t.Errorf("a job that runs was reported as not started: %v", err)
			}
		})
	}
	starters.Wait()
	if status := w.wait("j"); status.State != job.Exited || w.read("log") != "once\n" {
		t.Errorf("status %+v, log %q", status, w.read("log"))
	}
}

func TestStartOnAFullDiskIsRejectedWithItsCause(t *testing.T) {
	t.Parallel()
	small := disktest.Mount(t)
	w := newWorldIn(t, small.Dir, remote.Options{})
	spec := w.reserved("j", job.Spec{Command: "true"})
	small.Fill()
	if err := w.Start(t.Context(), "j", spec); !errors.Is(err, agent.ErrRejected) || !strings.Contains(err.Error(), "disk is full") {
		t.Errorf("got %v", err)
	}
}

func TestChangesThatAFullDiskHidAreNotCalledNone(t *testing.T) {
	t.Parallel()
	w := newWorldIn(t, disktest.Mount(t).Dir, remote.Options{})
	// This leaves one page, which the second listing takes and the list of changes then lacks.
	w.start("j", "touch made; head -c 1 /dev/zero >page; cat /dev/zero >fill 2>/dev/null; rm page")
	if got := w.wait("j"); got.State != job.Exited || got.Changed != nil && !slices.Contains(got.Changed, "made") {
		t.Errorf("status %+v", got)
	}
}

// Each of these children keeps just one of the marks by which a job's processes are found.
const runaways = `
env -i sleep 300 >/dev/null 2>&1 8>&- & echo $! >>pids
setsid sleep 300 >/dev/null 2>&1 8>&- & echo $! >>pids
setsid env -i sleep 300 >/dev/null 2>&1 & echo $! >>pids
`

func TestNothingOutlivesItsJob(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		spec job.Spec
		want job.Status
	}{
		"exit":    {job.Spec{Command: runaways}, job.Status{}},
		"stop":    {job.Spec{Command: runaways + "wait"}, job.Status{Stopped: true, ExitStatus: 137}},
		"timeout": {job.Spec{Command: runaways + "trap '' TERM; wait", Timeout: time.Second}, job.Status{TimedOut: true, ExitStatus: 137}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, remote.Options{})
			expect.NoError(t, w.Start(t.Context(), "j", w.reserved("j", c.spec)))
			end := w.Wait
			if c.want.Stopped {
				w.pids("pids", 3)
				end = w.Stop
			}
			got, err := end(t.Context(), "j")
			expect.NoError(t, err)
			if got.State != job.Exited || got.Stopped != c.want.Stopped || got.TimedOut != c.want.TimedOut || got.ExitStatus != c.want.ExitStatus {
				t.Errorf("status %+v", got)
			}
			if pids := strings.Fields(w.read("pids")); slices.ContainsFunc(pids, alive) {
				t.Errorf("one of %v lives on", pids)
			}
		})
	}
}

func TestFloodOfOutputKeepsItsEndsAndLittleDisk(t *testing.T) {
	t.Parallel()
	w := newWorld(t, remote.Options{})
	const total = len("first\n") + 7<<20 + len("last\n")
	out := w.run("j", "echo first; yes 世界 | head -c $((7<<20)); echo last").Output
	head, rest, _ := strings.Cut(out, "\n[… ")
	missing, tail, _ := strings.Cut(rest, " bytes left out …]\n")
	if !strings.HasPrefix(head, "first\n") || !strings.HasSuffix(tail, "世界\nlast\n") ||
		missing != fmt.Sprint(total-len(head)-len(tail)) || strings.ContainsRune(out, utf8.RuneError) {
		t.Errorf("output %.20q, %q missing, %d bytes", out, missing, len(out))
	}
	end, offset, err := w.Tail(t.Context(), "j", 0, 19)
	if err != nil || string(end) != "世界\n世界\nlast\n" || offset != int64(total-19) {
		t.Errorf("Tail = %q, %d, %v", end, offset, err)
	}
	if segments, _ := filepath.Glob(w.Root() + "/../.reckon/jobs/j/out/*"); len(segments) != 3 {
		t.Errorf("segments kept: %v", segments)
	}
}

func TestAnotherWorkerCollectsAJobThroughOutagesAndAPause(t *testing.T) {
	t.Parallel()
	w := newWorld(t, remote.Options{})
	w.start("j", "printf before; until [ -e go ]; do sleep 0.05; done; echo ' after'; exit 3")
	eventually(t, "the output shows", func() bool {
		out, offset, err := w.Tail(t.Context(), "j", 2, 100)
		return err == nil && string(out) == "fore" && offset == 2
	})
	expect.NoError(t, w.provider.Pause(t.Context(), w.id))
	expect.NoError(t, w.provider.Resume(t.Context(), w.id, time.Hour))
	var err error
	w.Workspace, err = remote.Open(t.Context(), w.provider.Open(w.id), remote.Options{})
	expect.NoError(t, err)
	w.server.FailSandboxRequests(3)
	w.server.CutStreams(2)
	expect.NoError(t, os.WriteFile(filepath.Join(w.Root(), "go"), nil, 0o600))
	if got := w.wait("j"); got.Output != "before after\n" || got.ExitStatus != 3 {
		t.Errorf("status %+v", got)
	}
}

func TestJobWithoutItsSupervisorIsLost(t *testing.T) {
	t.Parallel()
	w := newWorld(t, remote.Options{})
	// The supervisor leads the session of the command's parent.
	w.start("j", `cut -d' ' -f6 /proc/$PPID/stat >pids; echo $$ >>pids; exec sleep 300`)
	pids := w.pids("pids", 2)
	supervisor, err := strconv.Atoi(pids[0])
	expect.NoError(t, err)
	if cmdline, _ := os.ReadFile("/proc/" + pids[0] + "/cmdline"); string(cmdline) != "sh\x00supervise\x00" {
		t.Fatalf("process %d is %q", supervisor, cmdline)
	}
	expect.NoError(t, syscall.Kill(supervisor, syscall.SIGKILL))
	if got := w.wait("j"); got.State != job.Lost {
		t.Errorf("Wait: %+v", got)
	}
	if got, err := w.Stop(t.Context(), "j"); err != nil || got.State != job.Lost {
		t.Errorf("Stop: %+v, %v", got, err)
	}
	eventually(t, "the command is gone", func() bool { return !alive(pids[1]) })
}

func TestWaitSaysThatTheSandboxIsGone(t *testing.T) {
	t.Parallel()
	w := newWorld(t, remote.Options{})
	w.start("j", "echo $$ >pids; exec sleep 300")
	pid := w.pids("pids", 1)[0]
	go w.server.Expire(w.id)
	if got, err := w.Wait(t.Context(), "j"); !errors.Is(err, agent.ErrSandboxNotFound) {
		t.Errorf("Wait: %+v, %v", got, err)
	}
	eventually(t, "the command is gone", func() bool { return !alive(pid) })
}
