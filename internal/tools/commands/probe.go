package commands

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/job"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
)

const lastOutputBytes = 2 << 10

func probe(ctx context.Context, call tools.Call, encoded json.RawMessage) (tools.Finding, error) {
	var in intent
	if len(encoded) > 0 {
		if err := json.Unmarshal(encoded, &in); err != nil {
			return tools.Finding{}, fmt.Errorf("read the command's intent: %w", err)
		}
	}
	id := JobID(call.Key, call.Attempt)
	status, err := call.Jobs.Settle(ctx, id)
	if err != nil {
		return tools.Finding{}, err
	}
	if status.State == job.Running && !in.DetachAt.IsZero() && !time.Now().Before(in.DetachAt) {
		return tools.Finding{Proof: agent.ProofApplied, Result: started(id)}, nil
	}
	return finding(status), nil
}

func stop(ctx context.Context, call tools.Call, _ json.RawMessage) (tools.Finding, error) {
	status, err := call.Jobs.Stop(ctx, JobID(call.Key, call.Attempt))
	if err != nil {
		return tools.Finding{}, err
	}
	return finding(status), nil
}

func finding(status job.Status) tools.Finding {
	last := text.Tail(status.Output, lastOutputBytes)
	switch status.State {
	case job.Exited:
		return tools.Finding{Proof: agent.ProofApplied, Result: Report(status)}
	case job.NeverStarted:
		return tools.Finding{Proof: agent.ProofNotApplied, Note: "the command never started"}
	case job.Running:
		return tools.Finding{Running: true, Note: "the command is still running", LastOutput: last}
	default:
		return tools.Finding{Note: lostNote, LastOutput: last}
	}
}
