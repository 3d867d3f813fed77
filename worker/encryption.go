package worker

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	sdk "go.temporal.io/sdk/temporal"
	temporalworker "go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire/codec"
)

const (
	sampleWorkflow = "EncryptionCheck"
	sampleTimeout  = time.Minute
)

// checkEncryption refuses a connection that would leave in the clear what the configuration wants
// encrypted. A connection does not tell how it was dialed, so this looks at what Temporal stores
// for it. That also admits a codec of the program's own which writes the same format.
func checkEncryption(temporal client.Client, config codec.Config) error {
	if len(config.Keys) == 0 {
		return nil
	}
	if err := codec.Apply(config, new(client.Options)); err != nil {
		return agent.Errorf(agent.CodeInvalidRequest, "configuration: %v", err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), sampleTimeout)
	defer cancel()
	stored, err := takeSample(ctx, temporal)
	if err != nil {
		return fmt.Errorf("find out whether the Temporal connection applies the configured encryption: %w", err)
	}
	const refusal = "configuration: encryption is set, but the Temporal connection does not apply it to %s: %v; " +
		"pass its options to client.Encrypt before you dial"
	if err := codec.CheckSealed(config, stored.input); err != nil {
		return agent.Errorf(agent.CodeInvalidRequest, refusal, "payloads", err)
	}
	if err := codec.CheckSealed(config, stored.failure); err != nil {
		return agent.Errorf(agent.CodeInvalidRequest, refusal, "failures", err)
	}
	return nil
}

// sample is an input and a failure's message, as Temporal has stored them.
type sample struct{ input, failure *commonpb.Payload }

// takeSample runs one small workflow, on a task queue that nothing else uses.
func takeSample(ctx context.Context, temporal client.Client) (sample, error) {
	id := "reckon-encryption-check-" + rand.Text()
	options := client.StartWorkflowOptions{ID: id, TaskQueue: id, WorkflowExecutionTimeout: sampleTimeout}
	if _, err := temporal.ExecuteWorkflow(ctx, options, sampleWorkflow, "a sample"); err != nil {
		return sample{}, err
	}
	serving := temporalworker.New(temporal, id, temporalworker.Options{LocalActivityWorkerOnly: true})
	serving.RegisterWorkflowWithOptions(recordFailure, workflow.RegisterOptions{Name: sampleWorkflow})
	if err := serving.Start(); err != nil {
		return sample{}, err
	}
	defer serving.Stop()

	var stored sample
	const untilClosed = true
	events := temporal.GetWorkflowHistory(ctx, id, "", untilClosed, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
	for events.HasNext() {
		event, err := events.Next()
		if err != nil {
			return sample{}, err
		}
		if inputs := event.GetWorkflowExecutionStartedEventAttributes().GetInput().GetPayloads(); len(inputs) > 0 {
			stored.input = inputs[0]
		}
		if failure := event.GetMarkerRecordedEventAttributes().GetFailure(); failure != nil {
			stored.failure = failure.GetEncodedAttributes()
		}
	}
	return stored, nil
}

// recordFailure leaves a failure in its history and yet completes, so that it sets off no alert.
func recordFailure(ctx workflow.Context, message string) error {
	ctx = workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{
		StartToCloseTimeout: sampleTimeout,
		RetryPolicy:         &sdk.RetryPolicy{MaximumAttempts: 1},
	})
	_ = workflow.ExecuteLocalActivity(ctx, failWith, message).Get(ctx, nil)
	return nil
}

func failWith(message string) error { return errors.New(message) }
