package commands

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/crashpoint"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/workspace/job"
)

const (
	liveInterval = 250 * time.Millisecond
	liveBytes    = 8 << 10
	stopTimeout  = 15 * time.Second
)

var errNothingToRun = errors.New("there is nothing to run; put the whole command or program in the call")

// launch is one attempt at running a command.
type launch struct {
	call tools.Call
	spec job.Spec
	// program is the source of a Python program, which is kept as an artifact.
	program string
	// detach leaves the job in the background if it is still running after patience.
	detach   bool
	patience time.Duration
}

// intent is what a probe needs beside the call.
type intent struct {
	// Ticket is the job's. A claim of release 1 has none.
	Ticket string `json:"ticket,omitempty"`
	// DetachAt is when the call stops waiting for its job. Zero means never.
	DetachAt time.Time `json:"detach_at,omitzero"`
}

func (l launch) action() (tools.Action, error) {
	switch command := l.spec.Command; {
	case strings.TrimSpace(command) == "":
		return tools.Action{}, errNothingToRun
	case len(command) > job.MaxCommand:
		return tools.Action{}, fmt.Errorf("that is %d bytes, and the limit is %d; write it to a file and run that", len(command), job.MaxCommand)
	case strings.ContainsRune(command, 0):
		return tools.Action{}, errors.New("a command cannot contain a NUL byte; write it as an escape")
	}
	l.spec.Ticket = rand.Text()
	in := intent{Ticket: l.spec.Ticket}
	wait := l.spec.Timeout
	if l.detach {
		wait = min(wait, l.patience)
		in.DetachAt = time.Now().Add(l.patience)
	}
	encoded, err := json.Marshal(in)
	return tools.Action{Intent: encoded, Timeout: wait + slack, Reserve: l.reserve, Do: l.do, Outlives: true}, err
}

func (l launch) reserve(ctx context.Context) error {
	if err := l.call.Jobs.Reserve(ctx, JobID(l.call.Key, l.call.Attempt), l.spec); err != nil {
		return fmt.Errorf("make the command's record: %w", err)
	}
	return nil
}

func (l launch) do(ctx context.Context) (tools.Result, error) {
	var note string
	if l.program != "" {
		artifact, err := l.call.SaveArtifact(ctx, []byte(l.program))
		if err != nil {
			return tools.Result{}, fmt.Errorf("%w: keep the script: %w", agent.ErrRejected, err)
		}
		note = "\nscript: artifact " + artifact
	}
	result, err := l.run(ctx, JobID(l.call.Key, l.call.Attempt))
	if err != nil {
		return tools.Result{}, err
	}
	result.Text += note
	return result, nil
}

func (l launch) run(ctx context.Context, id string) (tools.Result, error) {
	if err := l.call.Jobs.Start(ctx, id, l.spec); errors.Is(err, agent.ErrRejected) {
		return tools.Result{}, err
	} else if err != nil && ctx.Err() != nil {
		return l.abort(ctx, id)
	} else if err != nil {
		return tools.Result{}, err
	}
	if l.detach && l.patience == 0 {
		return started(id), nil
	}
	crashpoint.At("mid-act")

	waiting := ctx
	if l.detach {
		var cancel context.CancelFunc
		waiting, cancel = context.WithTimeout(ctx, l.patience)
		defer cancel()
	}
	hush := l.relay(ctx, id)
	status, err := l.call.Jobs.Wait(waiting, id)
	hush()
	switch {
	case err == nil:
		return conclude(status)
	case ctx.Err() != nil:
		return l.abort(ctx, id)
	case waiting.Err() != nil:
		return started(id), nil
	}
	return tools.Result{}, fmt.Errorf("wait for the command: %w", err)
}

// abort stops the job of a call whose context has ended, unless it is only the worker that stops.
func (l launch) abort(ctx context.Context, id string) (tools.Result, error) {
	if tools.WorkerLeft(ctx) {
		return tools.Result{}, tools.ErrWorkerLeft
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
	defer cancel()
	status, err := callOffAndStop(ctx, l.call.Jobs, id, l.spec.Ticket)
	if err != nil {
		return tools.Result{}, fmt.Errorf("stop the command: %w", err)
	}
	return conclude(status)
}

// conclude returns a result only where the status proves one.
func conclude(status job.Status) (tools.Result, error) {
	switch status.State {
	case job.Exited:
		return Report(status), nil
	case job.NeverStarted:
		return tools.Result{}, fmt.Errorf("%w: the command was called off before it started", agent.ErrRejected)
	default:
		return tools.Result{}, errors.New(Note(status))
	}
}

// relay shows the job's output to watchers until hush is called.
func (l launch) relay(ctx context.Context, id string) (hush func()) {
	if l.call.Live == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		var next int64
		for ticks := time.Tick(liveInterval); ; {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			}
			output, offset, err := l.call.Jobs.Tail(ctx, id, next, liveBytes)
			if size := job.WholeRunes(output); err == nil && size > 0 {
				l.call.Live(strings.ToValidUTF8(string(output[:size]), "?"))
				next = offset + int64(size)
			}
		}
	}()
	return func() {
		cancel()
		<-done
	}
}
