package hook

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/text"
)

// grace is how long a hook that is told to end may take to prove that it has.
const grace = time.Second

// Hook is one hook, ready to run.
type Hook struct {
	// Name stays the same across restarts and, for a command, whatever its place in the
	// configuration. Label is for people.
	Name, Label string
	ReadOnly    bool
	Async       bool
	// Unheeded is set for one that is waited for, and whose answer is dropped.
	Unheeded bool
	// Timeout is the deadline of Run, which may take up to two seconds more to return.
	Timeout time.Duration

	limits agent.HookLimits
	run    func(context.Context, agent.HookInput) (agent.HookOutput, error)
}

// Run calls the hook. An error that wraps [agent.ErrFailed] means that the hook is over and
// gave no usable answer. After any other it may still be at work.
//
// At a gate for a tool, Block and [agent.HookDeny] come back together.
func (h Hook) Run(ctx context.Context, in agent.HookInput) (agent.HookOutput, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, h.Timeout, fmt.Errorf("it timed out after %v", h.Timeout))
	defer cancel()
	out, err := h.answer(ctx, in)
	if err != nil {
		return agent.HookOutput{}, fmt.Errorf("%s hook %q: %w", in.Event, h.Label, err)
	}
	return out, nil
}

func (h Hook) answer(ctx context.Context, in agent.HookInput) (agent.HookOutput, error) {
	size := len(in.Arguments) + len(in.Prompt)
	for _, call := range in.Calls {
		size += len(call.Arguments)
	}
	if size > h.limits.InputBytes {
		return agent.HookOutput{}, failed("its input has %d bytes, and the limit is %d", size, h.limits.InputBytes)
	}
	if ctx.Err() != nil {
		return agent.HookOutput{}, failed("it was not started: %v", context.Cause(ctx))
	}
	in.Response = text.Ends(in.Response, h.limits.ResultBytes)
	// A function that outlives its deadline must not share these with the caller.
	in.Arguments = slices.Clone(in.Arguments)
	in.Metadata = maps.Clone(in.Metadata)
	in.Calls = slices.Clone(in.Calls)
	for i, call := range in.Calls {
		in.Calls[i].Arguments = slices.Clone(call.Arguments)
		in.Calls[i].Response = text.Ends(call.Response, h.limits.ResultBytes)
	}

	out, err := h.run(ctx, in)
	switch {
	case err != nil && !errors.Is(err, agent.ErrFailed):
		return out, err
	case ctx.Err() != nil:
		return out, failed("%v", context.Cause(ctx))
	case err != nil:
		return out, err
	}
	return h.admit(in.Event, out)
}

// admit checks an answer, and drops what the event gives a hook no say in.
func (h Hook) admit(event agent.HookEvent, out agent.HookOutput) (agent.HookOutput, error) {
	if !slices.Contains([]agent.HookPermission{"", agent.HookAllow, agent.HookAsk, agent.HookDeny}, out.Permission) {
		return out, failed("its permission %q is not allow, ask or deny", text.Line(string(out.Permission), 40))
	}
	if size := len(out.UpdatedInput) + len(out.UpdatedOutput); size > h.limits.OutputBytes {
		return out, failed("its output has %d bytes, and the limit is %d", size, h.limits.OutputBytes)
	}
	switch updated := bytes.TrimSpace(out.UpdatedInput); {
	case len(updated) == 0 || string(updated) == "null":
		out.UpdatedInput = nil
	case updated[0] != '{' || !json.Valid(updated):
		return out, failed("its updated input is not a JSON object")
	}

	out.Block = out.Block || out.Permission == agent.HookDeny
	switch {
	case event != agent.HookPreToolUse && event != agent.HookPermissionRequest:
		out.Permission = ""
		out.UpdatedInput = nil
	case out.Block:
		out.Permission = agent.HookDeny
		out.UpdatedInput = nil
	}
	if event != agent.HookPostToolUse && event != agent.HookPostToolUseFailure {
		out.UpdatedOutput = ""
	}
	if out.Reason == "" && (out.Block || out.Stop) {
		out.Reason = "the hook gave no reason"
	}
	out.Reason = text.Clip(out.Reason, maxReason)
	out.Context = text.Clip(out.Context, h.limits.ContextBytes)
	return out, nil
}

func failed(format string, args ...any) error {
	return fmt.Errorf("%w: %s", agent.ErrFailed, text.Clip(fmt.Sprintf(format, args...), maxReason))
}

type function func(context.Context, agent.HookInput) (agent.HookOutput, error)

// run cannot end a function that ignores its context, so it leaves it behind.
func (f function) run(ctx context.Context, in agent.HookInput) (agent.HookOutput, error) {
	var out agent.HookOutput
	done := make(chan error, 1)
	go func() {
		err := errors.New("its goroutine exited")
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("it panicked: %v", cause)
			}
			done <- err
		}()
		out, err = f(ctx, in)
	}()

	var err error
	select {
	case err = <-done:
	case <-ctx.Done():
		select {
		case err = <-done:
		case <-time.After(grace):
			return agent.HookOutput{}, fmt.Errorf("%w, and is still running", context.Cause(ctx))
		}
	}
	if err != nil {
		return agent.HookOutput{}, failed("%v", err)
	}
	return out, nil
}
