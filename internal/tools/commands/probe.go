package commands

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/reckon/reckon/internal/durable/proof"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/workspace/job"
)

const lastOutputBytes = 2 << 10

func readIntent(encoded json.RawMessage) (in intent, err error) {
	if len(encoded) == 0 {
		return in, nil
	}
	if err := json.Unmarshal(encoded, &in); err != nil {
		return in, fmt.Errorf("read the command's intent: %w", err)
	}
	return in, nil
}

func probe(ctx context.Context, call tools.Call, encoded json.RawMessage) (tools.Finding, error) {
	in, err := readIntent(encoded)
	if err != nil {
		return tools.Finding{}, err
	}
	id := JobID(call.Key, call.Attempt)
	status, err := call.Jobs.CallOff(ctx, id, in.Ticket)
	if err != nil {
		return tools.Finding{}, err
	}
	if status.State == job.Running && !in.DetachAt.IsZero() && !time.Now().Before(in.DetachAt) {
		return tools.Finding{Applied: true, Result: started(id)}, nil
	}
	return Finding(status), nil
}

func stop(ctx context.Context, call tools.Call, encoded json.RawMessage) (tools.Finding, error) {
	in, err := readIntent(encoded)
	if err != nil {
		return tools.Finding{}, err
	}
	status, err := callOffAndStop(ctx, call.Jobs, JobID(call.Key, call.Attempt), in.Ticket)
	if err != nil {
		return tools.Finding{}, err
	}
	return Finding(status), nil
}

// callOffAndStop ends a job that may not have started yet.
func callOffAndStop(ctx context.Context, jobs job.Runner, id, ticket string) (job.Status, error) {
	status, err := jobs.CallOff(ctx, id, ticket)
	if err != nil || status.State == job.NeverStarted || status.State == job.Exited {
		return status, err
	}
	return jobs.Stop(ctx, id)
}

// Finding returns what a job's status proves.
func Finding(status job.Status) tools.Finding {
	switch status.State {
	case job.Exited:
		return tools.Finding{Applied: true, Result: Report(status)}
	case job.NeverStarted:
		return tools.Finding{NotApplied: proof.NothingHappened(proof.TicketWithdrawn), Note: Note(status)}
	}
	return tools.Finding{Running: status.State == job.Running, Note: Note(status), LastOutput: text.Tail(status.Output, lastOutputBytes)}
}
