// Package commands is the tools that run programs in a workspace, on this host or in a sandbox.
package commands

import (
	"context"
	"fmt"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/chat"
	"github.com/reckon/reckon/internal/job"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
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

const guidance = "Each command starts in the workspace root, with no input, and nothing that it starts outlives it: " +
	"use background for a server or a long task. Keep scratch files in $TMPDIR, not /tmp. " +
	"If the network is off, each command has its own loopback, so run a server and its client in one command."

// Tools returns run_command, run_python, job_output and job_kill.
func Tools() []tools.Tool {
	command := launcher(tools.Define[commandArguments]("run_command",
		"Run a shell command. Returns its output (the first and last 32 KiB), its exit status and the paths that it changed."),
		maxTimeout, tools.Typed(prepareCommand))
	command.Guidance = guidance
	python := launcher(tools.Define[pythonArguments]("run_python",
		"Run a Python 3 program in the workspace root. Returns the same as run_command."),
		maxTimeout, tools.Typed(preparePython))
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
		return launch{call: call, spec: job.Spec{Command: in.Command, Setup: setup, Timeout: scriptTimeout}}.action()
	}))
}

// JobID names the job of one attempt at a call.
func JobID(key string, attempt int) string {
	return fmt.Sprintf("%s-%d", text.Digest(key)[:16], attempt)
}

func launcher(definition chat.Definition, longest time.Duration, prepare func(context.Context, tools.Call) (tools.Action, error)) tools.Tool {
	return tools.Tool{
		Spec:    tools.Spec{Definition: definition, Class: agent.ClassEffect, Timeout: longest + slack, InWorkspace: true},
		Prepare: prepare,
		Probe:   probe,
		Stop:    stop,
	}
}

type commandArguments struct {
	Command string `json:"command" jsonschema:"the shell command"`
	timing
}

type pythonArguments struct {
	Code string `json:"code" jsonschema:"the program's source"`
	timing
}

type timing struct {
	TimeoutSeconds         float64 `json:"timeout_seconds,omitempty" jsonschema:"when to kill it: 120 by default and at most 3600, or in the background 3600 and at most 86400"`
	Background             bool    `json:"background,omitempty" jsonschema:"return a job_id at once; you are told when the job ends"`
	BackgroundAfterSeconds float64 `json:"background_after_seconds,omitempty" jsonschema:"move it to the background if it is still running after this long"`
}

func prepareCommand(_ context.Context, call tools.Call, in commandArguments) (tools.Action, error) {
	return in.prepare(call, job.Spec{Command: in.Command})
}

func preparePython(_ context.Context, call tools.Call, in pythonArguments) (tools.Action, error) {
	return in.prepare(call, job.Spec{Command: in.Code, Python: true})
}

func (t timing) prepare(call tools.Call, spec job.Spec) (tools.Action, error) {
	patience, err := seconds("background_after_seconds", t.BackgroundAfterSeconds, 0, maxTimeout)
	if err != nil {
		return tools.Action{}, err
	}
	l := launch{call: call, spec: spec, detach: t.Background || patience > 0}
	if !t.Background {
		l.patience = patience
	}
	usual, most := defaultTimeout, maxTimeout
	if l.detach {
		usual, most = defaultBackground, maxBackground
	}
	if l.spec.Timeout, err = seconds("timeout_seconds", t.TimeoutSeconds, usual, most); err != nil {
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
