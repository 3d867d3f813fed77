// Package commands is the tools that run programs in a workspace, on this host or in a sandbox.
package commands

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/workspace/job"
	"github.com/reckon/reckon/policy"
)

const (
	defaultTimeout    = 2 * time.Minute
	maxTimeout        = time.Hour
	defaultBackground = time.Hour
	maxBackground     = 24 * time.Hour
	scriptTimeout     = 30 * time.Minute
	// slack lets a job's own deadline, which has a definite result, come before its call's.
	slack = 30 * time.Second
)

// guidance is shared by run_command and run_python, so that a run with both hears it once.
const guidance = "Commands start in the workspace root or cwd, with no input. Nothing they start outlives them. " +
	"timeout_seconds defaults to 120, or 3600 in the background. " +
	"For a server or long task set background, or background_after_seconds to wait first: " +
	"you get a job_id, and are told when it ends. Keep scratch files in $TMPDIR."

// Tools returns run_command, run_python, job_output and job_kill.
func Tools() []tools.Tool {
	command := launcher(tools.Define[commandArguments]("run_command", "Run a shell command."), maxTimeout, tools.Typed(prepareCommand))
	command.Guidance = guidance
	python := launcher(tools.Define[pythonArguments]("run_python", "Run a Python 3 program."), maxTimeout, tools.Typed(preparePython))
	python.Guidance = guidance
	return []tools.Tool{command, python, outputTool(), killTool()}
}

// Script returns the tool that runs a check, or with setup a command of workspace.setup. It is
// not for models.
func Script(setup bool) tools.Tool {
	type arguments struct {
		Command string `json:"command"`
	}
	definition := tools.Define[arguments]("run_check", "Run one of the request's checks.")
	if setup {
		definition = tools.Define[arguments]("run_setup", "Run one of the workspace's setup commands.")
	}
	return launcher(definition, scriptTimeout, tools.Typed(func(_ context.Context, call tools.Call, in arguments) (tools.Action, error) {
		return launch{call: call, spec: job.Spec{Command: in.Command, Setup: setup, LongOutput: !setup, Timeout: scriptTimeout}}.action()
	}))
}

// JobID names the job of one attempt at a call.
func JobID(key string, attempt int) string {
	return fmt.Sprintf("%s-%d", text.Digest(key)[:16], attempt)
}

func launcher(definition chat.Definition, longest time.Duration, prepare func(context.Context, tools.Call) (tools.Action, error)) tools.Tool {
	return tools.Tool{
		Spec:    tools.Spec{Definition: definition, Class: agent.ClassEffect, Timeout: longest + slack, InWorkspace: true, Traits: tools.Traits{Command: true}},
		Prepare: prepare,
		Probe:   probe,
		Stop:    stop,
	}
}

type commandArguments struct {
	Command string `json:"command"`
	policy.CommandPlace
	timing
}

type pythonArguments struct {
	Code string `json:"code"`
	policy.CommandPlace
	timing
}

type timing struct {
	TimeoutSeconds         float64 `json:"timeout_seconds,omitempty"`
	Background             bool    `json:"background,omitempty"`
	BackgroundAfterSeconds float64 `json:"background_after_seconds,omitempty"`
}

func prepareCommand(_ context.Context, call tools.Call, in commandArguments) (tools.Action, error) {
	if strings.TrimSpace(in.Command) == "" {
		return tools.Action{}, errNothingToRun
	}
	script, err := in.Script(in.Command)
	if err != nil {
		return tools.Action{}, err
	}
	return in.prepare(launch{call: call, spec: job.Spec{Command: script}})
}

func preparePython(_ context.Context, call tools.Call, in pythonArguments) (tools.Action, error) {
	if strings.TrimSpace(in.Code) == "" {
		return tools.Action{}, errNothingToRun
	}
	l := launch{call: call, spec: job.Spec{Command: in.Code, Python: true}, program: in.Code}
	if in.Cwd != "" || len(in.Env) > 0 {
		script, err := in.Script("exec python3 -u -c " + policy.ShellQuote(in.Code))
		if err != nil {
			return tools.Action{}, err
		}
		l.spec = job.Spec{Command: script}
	}
	return in.prepare(l)
}

func (t timing) prepare(l launch) (tools.Action, error) {
	patience, err := seconds("background_after_seconds", t.BackgroundAfterSeconds, 0, maxTimeout)
	if err != nil {
		return tools.Action{}, err
	}
	l.detach = t.Background || patience > 0
	if !t.Background {
		l.patience = patience
	}
	usual := defaultTimeout
	most := maxTimeout
	if l.detach {
		usual = defaultBackground
		most = maxBackground
	}
	l.spec.Timeout, err = seconds("timeout_seconds", t.TimeoutSeconds, usual, most)
	if err != nil {
		return tools.Action{}, err
	}
	return l.action()
}

// seconds converts an argument, for which zero means usual.
func seconds(name string, value float64, usual, most time.Duration) (time.Duration, error) {
	switch {
	case value < 0 || value > most.Seconds():
		return 0, fmt.Errorf("%s must be between 0 and %.0f; leave it out for the default", name, most.Seconds())
	case value == 0:
		return usual, nil
	}
	return max(time.Duration(value*float64(time.Second)), time.Millisecond), nil
}
