// Package supervisor is the process that sees one command to its end, and the directory through
// which workers learn of it. Its imports follow the rule in package reexec.
package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/reckon/reckon/internal/system/disk"
	"github.com/reckon/reckon/internal/workspace/confine"
	"github.com/reckon/reckon/internal/workspace/reexec"
)

const (
	supervisorHelper = "reckon-supervisor"
	// tick is how often a supervisor publishes new output and looks for a request to stop.
	tick = 100 * time.Millisecond
	// drainPatience bounds the wait for an output pipe that was handed outside the process tree.
	drainPatience = 2 * time.Second
	// holdPatience is how long a supervisor keeps a result that the disk refuses.
	holdPatience = 7 * 24 * time.Hour
)

var errClaimed = errors.New("the job was started or called off before")

// Plan is all that a supervisor is told. It travels by pipe, as it may hold secrets.
type Plan struct {
	Dir     Directory
	Ticket  string
	Root    string
	Program confine.Program
	// Policy is nil for an unconfined command.
	Policy  *confine.Policy
	Timeout time.Duration
	Limits  Limits
	// LongOutput gives the exit record a head of up to [LongHead] bytes.
	LongOutput bool
	// Loopback is the directory in which the jobs that share a loopback find each other. With "", a job
	// that has no network has a loopback to itself.
	Loopback string
	// RaiseLoopback is set by [Spawn] for the first of those jobs.
	RaiseLoopback bool
}

// Spawn starts a detached supervisor and waits until it has started the command, given up or
// died. After an error this supervisor has not started the command, and never will.
func Spawn(p Plan) error {
	if p.Dir.has(claimFile) {
		return errClaimed
	}
	var lock *os.File
	err := awaitRoom(func() (err error) {
		lock, err = p.Dir.lock(os.O_RDWR|os.O_CREATE, syscall.LOCK_EX)
		return err
	})
	if err != nil {
		return fmt.Errorf("lock the job: %w", err)
	}
	defer lock.Close()
	setting := p.chooseNetwork()
	defer closeAll(setting.Join)
	process, err := reexec.Start(supervisorHelper, p, lock, setting)
	if err != nil {
		return err
	}
	go func() { _, _ = process.Wait() }()
	return nil
}

func awaitRoom(write func() error) error { return disk.AwaitRoom(context.Background(), write) }

func init() { reexec.Serve(supervisorHelper, supervise) }

// supervise is the life of a supervisor. It holds the job's lock simply by keeping it open.
func supervise(p Plan, _ *os.File, ready func()) error {
	terminated := make(chan os.Signal, 1)
	signal.Notify(terminated, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	if err := adoptOrphans(); err != nil {
		return err
	}
	if err := p.openLoopback(); err != nil {
		return fmt.Errorf("raise the loopback interface: %w", err)
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	before := takeInventory(p.Root, inventoryLimit)

	if err := p.Dir.take(p.Ticket); err != nil {
		return err
	}
	command, err := p.start(writer)
	if err != nil {
		return errors.Join(err, p.Dir.giveBack(p.Ticket))
	}
	_ = writer.Close()
	ready()

	output := recorder{long: p.LongOutput}
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		_, _ = io.Copy(&output, reader)
	}()
	exit := p.watch(command.Pid, &output, terminated)
	killDescendants(command.Pid)
	_ = reader.SetReadDeadline(time.Now().Add(drainPatience))
	<-drained

	captured := output.snapshot()
	if before != nil {
		exit.Changed = before.changes(takeInventory(p.Root, inventoryLimit))
	}
	if exit.Status != 0 && p.Policy != nil {
		exit.Hints = append(exit.Hints, hints(string(captured.brief().Head)+string(captured.Tail), *p.Policy)...)
	}
	return p.deliver(Record{captured, &exit}, terminated)
}

// deliver writes the exit record. This process has the only copy of the result, so it tries
// until the disk takes it, or nobody could read it any more.
func (p Plan) deliver(record Record, terminated <-chan os.Signal) error {
	giveUp := time.After(holdPatience)
	for pause := tick; ; pause = min(2*pause, time.Second) {
		err := publish(p.Dir.path(exitFile), record, true)
		if err == nil || !p.Dir.has(claimFile) {
			return err
		}
		_ = os.Rename(p.Dir.path(takenFile), p.Dir.path(unwrittenFile))
		select {
		case <-time.After(pause):
		case <-terminated:
			return publish(p.Dir.path(exitFile), record, true)
		case <-giveUp:
			return err
		}
	}
}

// start makes the command the leader of a new session.
func (p Plan) start(output *os.File) (*os.Process, error) {
	if p.Policy != nil {
		return confine.Start(*p.Policy, p.Program, output)
	}
	return os.StartProcess(p.Program.Args[0], p.Program.Args, &os.ProcAttr{
		Dir:   p.Root,
		Env:   p.Program.Env,
		Files: []*os.File{os.Stdin, output, output},
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
}

// watch returns when the command's first process has ended, by itself or not.
func (p Plan) watch(pid int, output *recorder, terminated <-chan os.Signal) Exit {
	exited := make(chan syscall.WaitStatus)
	go func() { exited <- confine.ReapUntil(pid) }()
	deadline := time.After(p.Timeout)
	ticks := time.Tick(tick)

	var timedOut, stopped bool
	var excess []string
	var published int64
	for {
		select {
		case how := <-exited:
			if !how.Signaled() {
				return Exit{Status: how.ExitStatus()}
			}
			return Exit{Status: 128 + int(how.Signal()), TimedOut: timedOut, Stopped: stopped, Hints: excess}
		case <-deadline:
			timedOut = !stopped
		case <-terminated:
			stopped = !timedOut
		case <-ticks:
			// Without its directory, nobody could ever stop the job or learn its end.
			if p.Dir.has(stopFile) || !p.Dir.has(claimFile) {
				stopped = !timedOut
			} else if now := output.snapshot().brief(); now.Total > published && publish(p.Dir.path(outputFile), Record{Output: now}, false) == nil {
				published = now.Total
			}
			if passed := p.Limits.passed(); passed != "" {
				excess = []string{passed}
			}
		}
		if timedOut || stopped || excess != nil {
			_ = syscall.Kill(-pid, syscall.SIGKILL)
		}
	}
}
