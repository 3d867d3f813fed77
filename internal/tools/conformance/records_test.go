package conformance

import (
	"crypto/rand"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/system/disk/disktest"
	"github.com/reckon/reckon/internal/workspace/job"
)

// openRunner returns a runner whose commands are not confined, and the directory in which it
// keeps its jobs' records. That must lie below dir.
type openRunner func(t *testing.T, dir string) (_ job.Runner, records string)

// testRecords tests what a runner concludes when its records are deleted, restored or cannot be written.
func testRecords(t *testing.T, open openRunner) {
	for name, test := range recordCases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newRecords(t, open, t.TempDir()))
		})
	}
	for name, test := range fullDiskCases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			small := disktest.Mount(t)
			test(newRecords(t, open, small.Dir), small)
		})
	}
}

const jobID = "job"

var recordCases = map[string]func(*records){
	"DeletedRecordOfARunningJobProvesNothing": func(r *records) {
		spec := r.start("echo x >>ledger", awaitGate)
		r.awaitLedger()
		r.shell(`mv "$1" gone; rm -rf gone`)
		r.wantLost(spec.Ticket, job.RecordMissing)
		r.openGate()
	},

	"DeletedRecordDoesNotLetAJobStartAgain": func(r *records) {
		spec := r.runOnce()
		r.shell(`rm -r "$1"/*`)
		_ = r.jobs.Start(r.Context(), jobID, spec)
		r.wantLost(spec.Ticket, job.RecordMissing)
		r.wantLedger("x\n")
	},

	"TicketOfALateWorkerSaysNothingOfAnEarlierOne": func(r *records) {
		spec := r.runOnce()
		r.shell(`rm -r "$1"`)
		r.reserve("true")
		r.wantLost(spec.Ticket, job.RecordMissing)
	},

	"RestoredCopyOfAnUntakenTicketProvesNothing": func(r *records) {
		spec := r.reserve("echo x >>ledger")
		r.shell(`cp -a "$1" backup`)
		r.must(r.jobs.Start(r.Context(), jobID, spec))
		r.wait()
		r.shell(`rm -r "$1"; cp -a backup "$1"`)
		r.wantLost(spec.Ticket, job.RecordCopied)
		_ = r.jobs.Start(r.Context(), jobID, spec)
		r.wait()
		r.wantLedger("x\n")
	},

	"FenceIsStillProofInACopy": func(r *records) {
		spec := r.reserve("echo x >>ledger")
		r.callOff(spec.Ticket)
		r.shell(`cp -a "$1" backup; rm -r "$1"; cp -a backup "$1"`)
		if status := r.callOff(spec.Ticket); status.State != job.NeverStarted {
			r.Errorf("got %+v", status)
		}
	},

	"SecondTicketFindsTheResultOfTheFirst": func(r *records) {
		r.runOnce()
		second := r.reserve("echo x >>ledger")
		if err := r.jobs.Start(r.Context(), jobID, second); err == nil || errors.Is(err, agent.ErrRejected) {
			r.Errorf("a second start gave %v", err)
		}
		if status := r.callOff(second.Ticket); status.State != job.Exited {
			r.Errorf("got %+v", status)
		}
		r.wantLedger("x\n")
	},

	"JobWithoutATicketIsReadAndNeverCalledUnstarted": func(r *records) {
		r.wantLost("", job.RecordMissing)
		r.runOnce()
		r.shell(`rm -f "$1"/job/stamp.* "$1"/job/taken`)
		if status := r.callOff(""); status.State != job.Exited {
			r.Errorf("got %+v", status)
		}
		// Release 1 left such fences in directories that it had itself made again.
		fence := "fenced"
		if _, local := r.jobs.(*job.Local); local {
			fence = "never_started"
		}
		r.shell(`rm -r "$1"/job; mkdir "$1"/job; ln -s ` + fence + ` "$1"/job/claim`)
		r.wantLost("", job.RecordMissing)
	},
}

var fullDiskCases = map[string]func(*records, disktest.Disk){
	"ResultIsHeldUntilTheDiskHasRoom": func(r *records, small disktest.Disk) {
		spec := r.start("echo x >>ledger", awaitGate, "seq 100000; echo last; exit 7")
		r.awaitLedger()
		free := small.Fill()
		r.openGate()
		r.eventually("the result is held", func() bool {
			status := r.callOff(spec.Ticket)
			if status.State != job.Running {
				r.Fatalf("on a full disk: %+v", status)
			}
			return status.Trouble == job.ResultUnwritten && status.Where != ""
		})
		free()
		status := r.wait()
		whole := strings.HasSuffix(status.Output, "\n100000\nlast\n")
		if status.State != job.Exited || status.ExitStatus != 7 || whole == (status.Trouble == job.OutputDropped) {
			r.Errorf("%s with status %d and trouble %q; the output is whole: %v", status.State, status.ExitStatus, status.Trouble, whole)
		}
	},

	"TicketCanBeCalledOffOnAFullDisk": func(r *records, small disktest.Disk) {
		spec := r.reserve("echo x >>ledger")
		small.Fill()
		if status := r.callOff(spec.Ticket); status.State != job.NeverStarted {
			r.Errorf("got %+v", status)
		}
	},
}

const awaitGate = "until [ -e gate ] || [ ! -e ledger ]; do sleep 0.05; done"

// records is a runner with one job, whose command works in a directory outside the runner's disk.
type records struct {
	*testing.T
	jobs       job.Runner
	dir, world string
}

func newRecords(t *testing.T, open openRunner, below string) *records {
	r := &records{T: t, world: t.TempDir()}
	r.jobs, r.dir = open(t, below)
	return r
}

func (r *records) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// shell runs a script on this host, with the records' directory as $1.
func (r *records) shell(script string) {
	r.Helper()
	command := exec.Command("sh", "-ec", script, "sh", r.dir)
	command.Dir = r.world
	if output, err := command.CombinedOutput(); err != nil {
		r.Fatalf("%s: %v: %s", script, err, output)
	}
}

func (r *records) reserve(lines ...string) job.Spec {
	r.Helper()
	spec := job.Spec{Ticket: rand.Text(), Command: "cd '" + r.world + "'\n" + strings.Join(lines, "\n"), Timeout: 5 * time.Minute}
	r.must(r.jobs.Reserve(r.Context(), jobID, spec))
	return spec
}

func (r *records) start(lines ...string) job.Spec {
	r.Helper()
	spec := r.reserve(lines...)
	r.must(r.jobs.Start(r.Context(), jobID, spec))
	return spec
}

func (r *records) runOnce() job.Spec {
	r.Helper()
	spec := r.start("echo x >>ledger")
	r.wait()
	return spec
}

func (r *records) wait() job.Status {
	r.Helper()
	status, err := r.jobs.Wait(r.Context(), jobID)
	r.must(err)
	return status
}

func (r *records) callOff(ticket string) job.Status {
	r.Helper()
	status, err := r.jobs.CallOff(r.Context(), jobID, ticket)
	r.must(err)
	return status
}

// wantLost asks twice, since the first look must leave nothing that the second takes for proof.
func (r *records) wantLost(ticket string, trouble job.Trouble) {
	r.Helper()
	for range 2 {
		if status := r.callOff(ticket); status.State != job.Lost || status.Trouble != trouble {
			r.Errorf("got %+v, want it lost and %s", status, trouble)
		}
		if status, err := r.jobs.Stop(r.Context(), jobID); err != nil || status.State != job.Lost {
			r.Errorf("a stop gave %+v, %v", status, err)
		}
	}
}

func (r *records) ledger() string {
	content, _ := os.ReadFile(filepath.Join(r.world, "ledger"))
	return string(content)
}

func (r *records) wantLedger(want string) {
	r.Helper()
	if got := r.ledger(); got != want {
		r.Errorf("the ledger has %q, want %q", got, want)
	}
}

func (r *records) awaitLedger() {
	r.Helper()
	r.eventually("the command has written", func() bool { return r.ledger() != "" })
}

func (r *records) openGate() { r.shell("touch gate") }

func (r *records) eventually(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatal("gave up waiting until", what)
		}
	}
}
