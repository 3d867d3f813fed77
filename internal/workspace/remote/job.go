package remote

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/workspace/job"
)

// Reserve implements [job.Runner]. The command is uploaded, and so never passes through a script
// of ours. That file becomes the ticket.
func (w *Workspace) Reserve(ctx context.Context, id string, spec job.Spec) error {
	if err := errors.Join(job.CheckName(id), job.CheckName(spec.Ticket)); err != nil {
		return err
	}
	command, err := w.upload(ctx, strings.NewReader(spec.Command))
	if err != nil {
		return err
	}
	_, err = w.repeat(ctx, jobScript, "reserve", id, spec.Ticket, command, strconv.Itoa(headLimit(spec)))
	return err
}

// Start implements [job.Runner].
func (w *Workspace) Start(ctx context.Context, id string, spec job.Spec) error {
	supervisor, err := w.supervisor(id, spec)
	if err != nil {
		return fmt.Errorf("%w: %w", agent.ErrRejected, err)
	}
	// The ticket makes this safe to repeat.
	_, err = w.repeat(ctx, jobScript, "start", id, spec.Ticket, rand.Text(), supervisor)
	if refused(err) {
		return fmt.Errorf("%w: %w", agent.ErrRejected, err)
	}
	return err
}

// supervisor returns the script that sees a job to its end.
func (w *Workspace) supervisor(id string, spec job.Spec) (string, error) {
	if err := errors.Join(job.CheckName(id), job.CheckName(spec.Ticket)); err != nil {
		return "", err
	}
	language := "shell"
	if spec.Python {
		language = "python"
	}
	timeout := strconv.FormatFloat(max(spec.Timeout, 0).Seconds(), 'f', -1, 64)
	return w.bind(superviseScript, slices.Concat([]string{id, language, timeout}, w.confinement(), w.env)...)
}

// CallOff implements [job.Runner].
func (w *Workspace) CallOff(ctx context.Context, id, ticket string) (job.Status, error) {
	if ticket == "" {
		return w.Settle(ctx, id)
	}
	if err := job.CheckName(ticket); err != nil {
		return job.Status{}, err
	}
	return w.status(ctx, "fence", id, ticket)
}

// Wait implements [job.Runner]. It outlasts any outage, but not the sandbox.
func (w *Workspace) Wait(ctx context.Context, id string) (job.Status, error) {
	for {
		status, err := w.status(ctx, "wait", id)
		switch {
		case err == nil && status.State != job.Running:
			return status, nil
		case ctx.Err() != nil:
			return job.Status{}, ctx.Err()
		case err != nil && !errors.Is(err, ErrUnreachable):
			return job.Status{}, err
		}
	}
}

// Settle implements [job.Runner].
func (w *Workspace) Settle(ctx context.Context, id string) (job.Status, error) {
	return w.status(ctx, "settle", id)
}

// Stop implements [job.Runner].
func (w *Workspace) Stop(ctx context.Context, id string) (job.Status, error) {
	return w.status(ctx, "stop", id)
}

func (w *Workspace) status(ctx context.Context, operation, id string, args ...string) (job.Status, error) {
	if err := job.CheckName(id); err != nil {
		return job.Status{}, err
	}
	out, err := w.repeat(ctx, jobScript, append([]string{operation, id}, args...)...)
	if err != nil {
		return job.Status{}, fmt.Errorf("%s job %s: %w", operation, id, err)
	}
	return parseStatus(string(out))
}

// Tail implements [job.Runner]. It returns 1 MiB at most.
func (w *Workspace) Tail(ctx context.Context, id string, from int64, limit int) (output []byte, offset int64, err error) {
	if err := job.CheckName(id); err != nil {
		return nil, 0, err
	}
	out, err := w.repeat(ctx, jobScript, "tail", id, strconv.FormatInt(max(from, 0), 10), strconv.Itoa(max(limit, 0)))
	if err != nil {
		return nil, 0, fmt.Errorf("read the output of job %s: %w", id, err)
	}
	header, tail, _ := strings.Cut(string(out), "\n")
	offset, err = strconv.ParseInt(header, 10, 64)
	return []byte(tail), offset, err
}
