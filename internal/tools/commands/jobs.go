package commands

import (
	"context"
	"fmt"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/text/suggest"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/workspace/job"
)

const maxWait = 10 * time.Minute

type killArguments struct {
	JobID string `json:"job_id"`
}

type outputArguments struct {
	killArguments
	WaitSeconds float64 `json:"wait_seconds,omitempty"`
}

func outputTool() tools.Tool {
	definition := tools.Define[outputArguments]("job_output", "Show a job's output and status, or wait for its end.")
	return tools.Tool{
		Spec:    tools.Spec{Definition: definition, Class: agent.ClassRead, Timeout: maxWait + slack, InWorkspace: true, Traits: tools.Traits{Polls: true}},
		Prepare: tools.Typed(prepareOutput),
	}
}

func killTool() tools.Tool {
	definition := tools.Define[killArguments]("job_kill", "Stop a job and its processes.")
	return tools.Tool{
		Spec:    tools.Spec{Definition: definition, Class: agent.ClassIdempotent, Timeout: stopTimeout + slack, InWorkspace: true},
		Prepare: tools.Typed(prepareKill),
	}
}

func prepareOutput(ctx context.Context, call tools.Call, in outputArguments) (tools.Action, error) {
	wait, err := seconds("wait_seconds", in.WaitSeconds, 0, maxWait)
	if err != nil {
		return tools.Action{}, err
	}
	do := func(ctx context.Context) (tools.Result, error) {
		if wait > 0 {
			waiting, cancel := context.WithTimeout(ctx, wait)
			defer cancel()
			_, _ = call.Jobs.Wait(waiting, in.JobID) // Settle tells how that went.
		}
		status, err := call.Jobs.Settle(ctx, in.JobID)
		if err != nil {
			return tools.Result{}, err
		}
		return reportJob(in.JobID, status), nil
	}
	return tools.Action{Timeout: wait + slack, Do: do}, checkOwner(ctx, call, in.JobID)
}

func prepareKill(ctx context.Context, call tools.Call, in killArguments) (tools.Action, error) {
	do := func(ctx context.Context) (tools.Result, error) {
		status, err := call.Jobs.Stop(ctx, in.JobID)
		if err != nil {
			return tools.Result{}, err
		}
		result := reportJob(in.JobID, status)
		// The job's own exit status is no failure of this call.
		result.Failed = result.JobEnded == ""
		return result, nil
	}
	return tools.Action{Do: do}, checkOwner(ctx, call, in.JobID)
}

func checkOwner(ctx context.Context, call tools.Call, id string) error {
	owns, err := call.OwnsJob(ctx, id)
	if err != nil || owns {
		return err
	}
	running, err := call.RunningJobs(ctx)
	switch {
	case err != nil:
		return err
	case len(running) == 0:
		return fmt.Errorf("this run has no background job %.64q, and none is running; a command with background set returns a job_id", id)
	}
	return fmt.Errorf("this run has no background job %.64q; these are still running: %s", id, suggest.List(running))
}

// reportJob calls a job ended only with proof.
func reportJob(id string, status job.Status) tools.Result {
	result := Report(status)
	if status.State == job.Exited {
		result.JobEnded = id
	}
	return result
}
