package memory

import (
	"context"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	updatepb "go.temporal.io/api/update/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/temporal"

	"github.com/reckon/reckon/testsuite/internal/activityenv"
)

// update is one that has been sent to an execution. Its methods are the environment's callbacks.
type update struct {
	owner   *execution
	id      string
	stage   enumspb.UpdateWorkflowExecutionLifecycleStage
	outcome *updatepb.Outcome
}

func (u *update) Accept() {
	u.stage = max(u.stage, enumspb.UPDATE_WORKFLOW_EXECUTION_LIFECYCLE_STAGE_ACCEPTED)
}

func (u *update) Reject(err error) { u.Complete(nil, err) }

func (u *update) Complete(result any, err error) {
	u.stage = enumspb.UPDATE_WORKFLOW_EXECUTION_LIFECYCLE_STAGE_COMPLETED
	if err == nil {
		success := new(updatepb.Outcome_Success)
		u.outcome = &updatepb.Outcome{Value: success}
		success.Success, err = payloads.ToPayloads(result)
	}
	if err != nil {
		u.outcome = &updatepb.Outcome{Value: &updatepb.Outcome_Failure{Failure: failures.ErrorToFailure(err)}}
	}
}

// submit sends an update, unless the execution has had one with its id.
func (s *Server) submit(r *workflowservice.UpdateWorkflowExecutionRequest) (*update, error) {
	x, err := s.find(r.GetWorkflowExecution().GetWorkflowId(), r.GetWorkflowExecution().GetRunId())
	if err != nil {
		return nil, err
	}
	id := r.GetRequest().GetMeta().GetUpdateId()
	if earlier := x.updates[id]; earlier != nil {
		return earlier, nil
	}
	if !x.open() {
		return nil, errClosed
	}
	u := &update{owner: x, id: id, stage: enumspb.UPDATE_WORKFLOW_EXECUTION_LIFECYCLE_STAGE_ADMITTED}
	x.updates[id] = u
	input := r.GetRequest().GetInput()
	x.post(func() { x.env.UpdateWorkflow(input.GetName(), id, u, activityenv.RawValues(input.GetArgs())...) })
	return u, nil
}

// awaitStage returns how far an update has got, once that is far enough or the poll is over.
func (s *Server) awaitStage(ctx context.Context, u *update, wanted *updatepb.WaitPolicy) (response *workflowservice.UpdateWorkflowExecutionResponse, err error) {
	if err := s.poll(ctx, func() bool { return u.stage >= wanted.GetLifecycleStage() || !u.owner.open() }); err != nil {
		return nil, err
	}
	s.change(func() {
		switch {
		case u.owner.open() || u.outcome != nil:
		case u.stage == enumspb.UPDATE_WORKFLOW_EXECUTION_LIFECYCLE_STAGE_ACCEPTED:
			u.Reject(temporal.NewNonRetryableApplicationError("the workflow completed before the update did", "AcceptedUpdateCompletedWorkflow", nil))
		default:
			err = errClosed
		}
		response = &workflowservice.UpdateWorkflowExecutionResponse{
			UpdateRef: &updatepb.UpdateRef{WorkflowExecution: u.owner.reference(), UpdateId: u.id},
			Stage:     u.stage,
			Outcome:   u.outcome,
		}
	})
	return response, err
}

func (s *Server) updateWorkflow(ctx context.Context, r *workflowservice.UpdateWorkflowExecutionRequest) (*workflowservice.UpdateWorkflowExecutionResponse, error) {
	u, err := changing(s, r, s.submit)
	if err != nil {
		return nil, err
	}
	return s.awaitStage(ctx, u, r.GetWaitPolicy())
}

func (s *Server) findUpdate(named *updatepb.UpdateRef) (*update, error) {
	x, err := s.find(named.GetWorkflowExecution().GetWorkflowId(), named.GetWorkflowExecution().GetRunId())
	if err != nil {
		return nil, err
	}
	if u := x.updates[named.GetUpdateId()]; u != nil {
		return u, nil
	}
	return nil, serviceerror.NewNotFound("update not found")
}

func (s *Server) pollUpdate(ctx context.Context, r *workflowservice.PollWorkflowExecutionUpdateRequest) (*workflowservice.PollWorkflowExecutionUpdateResponse, error) {
	u, err := changing(s, r.GetUpdateRef(), s.findUpdate)
	if err != nil {
		return nil, err
	}
	reached, err := s.awaitStage(ctx, u, r.GetWaitPolicy())
	return &workflowservice.PollWorkflowExecutionUpdateResponse{UpdateRef: reached.GetUpdateRef(), Stage: reached.GetStage(), Outcome: reached.GetOutcome()}, err
}

// updateWithStart serves the one kind of multi-operation that the SDK sends.
func (s *Server) updateWithStart(ctx context.Context, r *workflowservice.ExecuteMultiOperationRequest) (*workflowservice.ExecuteMultiOperationResponse, error) {
	starting := r.GetOperations()[0].GetStartWorkflow()
	updating := r.GetOperations()[1].GetUpdateWorkflow()
	var started *workflowservice.StartWorkflowExecutionResponse
	var u *update
	var err error
	s.change(func() {
		u, err = s.findUpdate(&updatepb.UpdateRef{WorkflowExecution: updating.GetWorkflowExecution(), UpdateId: updating.GetRequest().GetMeta().GetUpdateId()})
		if err == nil && u.outcome != nil {
			started = &workflowservice.StartWorkflowExecutionResponse{RunId: u.owner.id}
			return
		}
		started, err = s.startWorkflow(starting)
		if err == nil {
			u, err = s.submit(updating)
		}
	})
	if err != nil {
		const aborted = "the update was not sent"
		return nil, serviceerror.NewMultiOperationExecution(err.Error(), []error{err, serviceerror.NewMultiOperationAborted(aborted)})
	}
	updated, err := s.awaitStage(ctx, u, updating.GetWaitPolicy())
	return &workflowservice.ExecuteMultiOperationResponse{Responses: []*workflowservice.ExecuteMultiOperationResponse_Response{
		{Response: &workflowservice.ExecuteMultiOperationResponse_Response_StartWorkflow{StartWorkflow: started}},
		{Response: &workflowservice.ExecuteMultiOperationResponse_Response_UpdateWorkflow{UpdateWorkflow: updated}},
	}}, err
}
