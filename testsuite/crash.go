package testsuite

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/reckon/reckon/agent"
)

var errCrashed = errors.New("the worker has crashed")

// plannedCrash is one that waits for a call of a tool.
type plannedCrash struct {
	tool  string
	acted bool
}

// Crash kills the worker now, and starts another on the same store and data directory.
func (e *Env) Crash() {
	e.t.Helper()
	e.crash(e.liveProcess())
	e.Settle()
}

// CrashBefore kills the worker at the next call of one of its Go tools, once the call is on record
// and before the tool's function runs. Another worker takes over. The test fails if no call comes.
func (e *Env) CrashBefore(tool string) {
	e.t.Helper()
	e.plan(plannedCrash{tool: tool})
}

// CrashAfter is like [Env.CrashBefore], but the worker dies after the tool's function has returned
// and before its result is recorded. The next worker cannot tell the two apart without a probe.
func (e *Env) CrashAfter(tool string) {
	e.t.Helper()
	e.plan(plannedCrash{tool: tool, acted: true})
}

func (e *Env) plan(crash plannedCrash) {
	e.t.Helper()
	if !slices.ContainsFunc(e.Options.Tools, func(tool agent.Tool) bool { return tool.Name == crash.tool && tool.Run != nil }) {
		e.t.Fatalf("a crash can be planned only at a function in worker.Options.Tools, and %q is none", crash.tool)
	}
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.crashes = append(e.crashes, crash)
}

// mortalTools returns the user's tools as a process has them: they stop at a planned crash, and
// their results die with the process.
func (e *Env) mortalTools(p *process) []agent.Tool {
	tools := slices.Clone(e.Options.Tools)
	for i, tool := range tools {
		if tool.Run == nil {
			continue
		}
		tools[i].Run = func(ctx context.Context, call agent.Call, arguments json.RawMessage) (string, error) {
			if !e.survives(p, plannedCrash{tool: tool.Name}) {
				return "", errCrashed
			}
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(p.life, cancel)()
			result, err := tool.Run(ctx, call, arguments)
			if !e.survives(p, plannedCrash{tool: tool.Name, acted: true}) {
				return "", errCrashed
			}
			return result, err
		}
	}
	return tools
}

// survives reports whether a process lives past a point, at which it may be due to crash.
func (e *Env) survives(p *process, point plannedCrash) bool {
	e.mutex.Lock()
	i := slices.Index(e.crashes, point)
	due := i >= 0 && e.process == p
	if due {
		e.crashes = slices.Delete(e.crashes, i, i+1)
	}
	e.mutex.Unlock()
	if due {
		e.crash(p)
	}
	return !due && p.life.Err() == nil
}

// crash returns once p is dead. The next worker starts when p's activities have let go of their locks.
func (e *Env) crash(p *process) {
	e.mutex.Lock()
	first := e.process == p && !e.ended
	if first {
		e.process = nil
		e.restarting = make(chan struct{})
	}
	restarted := e.restarting
	e.mutex.Unlock()
	p.die()
	if !first {
		return
	}
	go func() {
		defer close(restarted)
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		if p.worker.Wait(ctx) != nil {
			e.t.Errorf("a tool ignores its context, and still runs %v after its worker's crash", patience)
		}
		if err := e.startProcess(); err != nil {
			e.t.Errorf("start the worker after a crash: %v", err)
		}
	}()
}

// awaitProcess returns the worker once no restart is under way. It is nil if one has failed.
func (e *Env) awaitProcess() *process {
	for {
		e.mutex.Lock()
		restarted := e.restarting
		e.mutex.Unlock()
		<-restarted
		e.mutex.Lock()
		p := e.process
		steady := e.restarting == restarted
		e.mutex.Unlock()
		if steady {
			return p
		}
	}
}

func (e *Env) liveProcess() *process {
	e.t.Helper()
	p := e.awaitProcess()
	if p == nil {
		e.t.Fatal("there is no worker")
	}
	return p
}
