package remote

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/job"
)

var isJobID = regexp.MustCompile(`^[A-Za-z0-9-]{1,128}$`).MatchString

func checkID(id string) error {
	if !isJobID(id) {
		return fmt.Errorf("%q is not a job id", id)
	}
	return nil
}

// Start implements [job.Runner].
func (w *Workspace) Start(ctx context.Context, id string, spec job.Spec) error {
	args, err := w.prepare(ctx, id, spec)
	if err != nil {
		return fmt.Errorf("%w: %w", agent.ErrRejected, err)
	}
	// The claim makes this safe to repeat.
	_, err = w.repeat(ctx, jobScript, args...)
	if refused(err) {
		return fmt.Errorf("%w: %w", agent.ErrRejected, err)
	}
	return err
}

// prepare uploads the command, which so never passes through a script of ours, and returns the
// arguments that start it.
func (w *Workspace) prepare(ctx context.Context, id string, spec job.Spec) ([]string, error) {
	if err := checkID(id); err != nil {
		return nil, err
	}
	language := "shell"
	if spec.Python {
		language = "python"
	}
	timeout := strconv.FormatFloat(max(spec.Timeout, 0).Seconds(), 'f', -1, 64)
	supervisor, err := w.bind(superviseScript, append([]string{id, language, timeout}, w.env...)...)
	if err != nil {
		return nil, err
	}
	command, err := w.upload(ctx, strings.NewReader(spec.Command))
	return []string{"start", id, rand.Text(), command, supervisor}, err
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

func (w *Workspace) status(ctx context.Context, operation, id string) (job.Status, error) {
	if err := checkID(id); err != nil {
		return job.Status{}, err
	}
	out, err := w.repeat(ctx, jobScript, operation, id)
	if err != nil {
		return job.Status{}, fmt.Errorf("%s job %s: %w", operation, id, err)
	}
	return parseStatus(string(out))
}

// Tail implements [job.Runner]. It returns 1 MiB at most.
func (w *Workspace) Tail(ctx context.Context, id string, from int64, limit int) (output []byte, offset int64, err error) {
	if err := checkID(id); err != nil {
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
