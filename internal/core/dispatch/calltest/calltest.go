// Package calltest is for the tests that follow a model's calls through a [coretest.Worker]. It scripts
// the calls, plays the person who decides on them, and checks what the model was told.
package calltest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite"
)

// Args are a call's arguments, for any tool.
type Args = map[string]any

// Done is the model's last reply.
var Done = testsuite.Say("done")

// Plain is a request with no workspace.
var Plain = agent.Request{Prompt: "work"}

// Asking returns a request under which the calls that match a rule need approval.
func Asking(rules ...string) agent.Request {
	return agent.Request{Prompt: "work", Tools: agent.ToolSet{Ask: rules}}
}

// Scripted starts a worker whose model gives the replies, and then says "done" for ever.
func Scripted(t *testing.T, options engine.Options, replies ...testsuite.Reply) *coretest.Worker {
	t.Helper()
	return coretest.NewWorker(t, ThenDone(replies...), options)
}

// ThenDone gives the replies, and then [Done].
func ThenDone(replies ...testsuite.Reply) func(testsuite.ModelRequest) testsuite.Reply {
	return func(r testsuite.ModelRequest) testsuite.Reply {
		if r.Turn() < len(replies) {
			return replies[r.Turn()]
		}
		return Done
	}
}

// ThenReport gives the replies, and then answers with all their results.
func ThenReport(replies ...testsuite.Reply) func(testsuite.ModelRequest) testsuite.Reply {
	return func(r testsuite.ModelRequest) testsuite.Reply {
		if r.Turn() < len(replies) {
			return replies[r.Turn()]
		}
		return testsuite.Say(strings.Join(resultsIn(r), "\n"))
	}
}

// Obey runs the latest prompt that begins with "$ " as a command, and answers with its result.
func Obey(r testsuite.ModelRequest) testsuite.Reply {
	var command, result string
	for _, m := range r.Messages {
		if prompt, isCommand := strings.CutPrefix(m.Text, "$ "); isCommand && m.Role == "user" {
			command, _, _ = strings.Cut(prompt, "\n")
			result = ""
		} else if m.Role == "tool" {
			result = m.Text
		}
	}
	if result == "" && command != "" {
		return Shell(command)
	}
	return testsuite.Say(cmp.Or(result, "done"))
}

// Shell returns a reply that runs each command.
func Shell(commands ...string) (reply testsuite.Reply) {
	for _, command := range commands {
		reply = reply.And("run_command", Args{"command": command})
	}
	return reply
}

// Background returns a reply that starts a job.
func Background(command string) testsuite.Reply {
	return testsuite.Use("run_command", Args{"command": command, "background": true})
}

// Write returns the arguments with which write_file puts "written\n" in a file.
func Write(path string) Args { return Args{"path": path, "content": "written\n"} }

// Question is a reply that holds a run up until a person answers.
var Question = testsuite.Use("ask_user", Args{"question": "Go on?"})

// Calls gets a run's first reply, for a test that dispatches its calls by hand.
func Calls(t *testing.T, w *coretest.Worker, r *coretest.Run) []wire.Call {
	t.Helper()
	reply, err := coretest.Do(r, w.Engine.Asker.AskModel, wire.AskModelInput{Ref: r.Opened.Ref, Step: 1})
	Check(t, err)
	return reply.Calls
}

// Dispatch makes one attempt at a call.
func Dispatch(w *coretest.Worker, r *coretest.Run, call wire.Call, attempt int) (wire.CallToolOutput, error) {
	return coretest.Do(r, w.Engine.Dispatcher.CallTool, wire.CallToolInput{Ref: r.Opened.Ref, Call: call, Attempt: attempt})
}

func resultsIn(r testsuite.ModelRequest) (results []string) {
	for _, message := range r.Messages {
		if message.Role == "tool" {
			results = append(results, message.Text)
		}
	}
	return results
}

// Told checks that the model's last request has one tool result for each want, containing it.
func Told(t *testing.T, w *coretest.Worker, want ...string) []string {
	t.Helper()
	results := resultsIn(w.LastRequest())
	if len(results) != len(want) {
		t.Fatalf("the model has %d results, want %d: %q", len(results), len(want), results)
	}
	for i, result := range results {
		Contains(t, fmt.Sprint("result ", i), result, want[i])
	}
	return results
}

// Contains checks that a text has each part.
func Contains(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s lacks %q:\n%.4000s", what, part, text)
		}
	}
}

// Holds checks a file in the workspace. One that is missing holds "".
func Holds(t *testing.T, w *coretest.Worker, name, want string) {
	t.Helper()
	if got := w.File(name); got != want {
		t.Errorf("%s holds %q, want %q", name, got, want)
	}
}

// Check ends the test at an error.
func Check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Fails advances a run that must now fail with the given code.
func Fails(t *testing.T, r *coretest.Run, want agent.Code) agent.Result {
	t.Helper()
	result := r.End(agent.Failed)
	if result.Error.Code != want {
		t.Fatalf("the run failed with %v, want %s", result.Error, want)
	}
	return result
}

// Events returns a run's stored events of the given types.
func Events(w *coretest.Worker, r *coretest.Run, types ...agent.EventType) (events []agent.Event) {
	w.Read(func(tx *store.Tx) { events = tx.Events(r.Key, 0, 1000) })
	return slices.DeleteFunc(events, func(event agent.Event) bool { return !slices.Contains(types, event.Type) })
}

// Artifact returns one that the session of a run has.
func Artifact(w *coretest.Worker, r *coretest.Run, id string) (content []byte) {
	w.Read(func(tx *store.Tx) { content, _ = tx.FindArtifact(tx.Run(r.Key).Session, id) })
	return content
}

// Eventually waits for what another process brings about.
func Eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for !holds() {
		if time.Now().After(deadline) {
			t.Fatalf("timed out before %s", what)
		}
		time.Sleep(20 * time.Millisecond)
	}
}
