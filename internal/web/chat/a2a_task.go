package chat

import (
	"context"
	"encoding/json"
	"iter"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/reckon/reckon/agent"
)

// answerArtifact has the model's latest text, which in the end is its answer.
const answerArtifact = "answer"

func (t *thread) endingOf(status agent.Status) ending {
	if status.Result != nil {
		return ending{result: status.Result}
	}
	return ending{waits: t.forCaller(status.Pending)}
}

// task presents a run. A zero ending means that it is at work.
func (t *thread) task(runID string, end ending) *a2a.Task {
	task := &a2a.Task{ID: a2a.TaskID(runID), ContextID: t.request.Scope.Session}
	task.Status = a2a.TaskStatus{State: a2a.TaskStateWorking, Timestamp: new(time.Now())}
	say := func(state a2a.TaskState, parts ...*a2a.Part) {
		task.Status.State = state
		task.Status.Message = a2a.NewMessageForTask(a2a.MessageRoleAgent, task, parts...)
	}
	switch failure := end.failure(nil); {
	case len(end.waits) > 0:
		var parts []*a2a.Part
		for _, p := range end.waits {
			parts = append(parts, a2a.NewTextPart(describeWait(p)), a2a.NewDataPart(p))
		}
		say(a2a.TaskStateInputRequired, parts...)
	case failure != nil:
		say(a2a.TaskStateFailed, a2a.NewTextPart(failure.Error()))
	case end.canceled():
		task.Status.State = a2a.TaskStateCanceled
	case end.result != nil:
		task.Status.State = a2a.TaskStateCompleted
		task.Artifacts = []*a2a.Artifact{answerOf(*end.result)}
	}
	if result := end.result; result != nil {
		task.SetMeta("outcome", string(result.Outcome))
		task.SetMeta("side_effects", string(result.SideEffects))
	}
	return task
}

func answerOf(result agent.Result) *a2a.Artifact {
	answer := &a2a.Artifact{ID: answerArtifact, Parts: a2a.ContentParts{a2a.NewTextPart(result.Text)}}
	if result.Output != nil {
		answer.Parts = append(answer.Parts, a2a.NewDataPart(result.Output))
	}
	return answer
}

// streamTask yields the task that begin returns, its updates, and the state in which it comes to rest.
func streamTask(ctx context.Context, begin func() (*thread, place, error)) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		t, at, err := begin()
		if err != nil {
			yield(nil, inA2ATerms(err))
			return
		}
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		to := &a2aAudience{task: t.task(at.runID, ending{}).TaskInfo(), send: func(event a2a.Event) {
			if ctx.Err() == nil && !yield(event, nil) {
				stop()
			}
		}}
		to.send(t.task(at.runID, ending{}))
		end, err := t.follow(ctx, at, newHistory(), to)
		if err != nil {
			if ctx.Err() == nil {
				yield(nil, inA2ATerms(err))
			}
			return
		}
		task := t.task(at.runID, end)
		for _, answer := range task.Artifacts {
			to.send(&a2a.TaskArtifactUpdateEvent{TaskID: task.ID, ContextID: task.ContextID, Artifact: answer, LastChunk: true})
		}
		to.send(&a2a.TaskStatusUpdateEvent{TaskID: task.ID, ContextID: task.ContextID, Status: task.Status, Metadata: task.Metadata})
	}
}

type a2aAudience struct {
	task a2a.TaskInfo
	send func(a2a.Event)
	// begun is set once the current text has replaced the one before.
	begun bool
}

func (a *a2aAudience) beginText(int, string) { a.begun = false }

func (a *a2aAudience) addText(_, more string) {
	event := a2a.NewArtifactUpdateEvent(a.task, answerArtifact, a2a.NewTextPart(more))
	event.Append = a.begun
	a.begun = true
	a.send(event)
}

func (*a2aAudience) endText(string) {}

// callNews is the data of a status that tells of a call.
type callNews struct {
	ID        string          `json:"id"`
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
	Result    *string         `json:"result,omitempty"`
	Failed    bool            `json:"failed,omitempty"`
}

func (a *a2aAudience) announce(c call) {
	a.tell(callNews{ID: c.id, Tool: c.tool, Arguments: c.arguments})
}

func (a *a2aAudience) conclude(c call, result callResult) {
	a.tell(callNews{ID: c.id, Tool: c.tool, Result: &result.text, Failed: result.failed})
}

func (a *a2aAudience) tell(news callNews) {
	a.send(a2a.NewStatusUpdateEvent(a.task, a2a.TaskStateWorking, a2a.NewMessageForTask(a2a.MessageRoleAgent, a.task, a2a.NewDataPart(news))))
}
