package coretest

import (
	"context"
	"strings"
	"sync/atomic"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/testsuite"
)

// Responder is a model's script.
type Responder = func(testsuite.ModelRequest) testsuite.Reply

// Always gives one reply to every request.
func Always(reply testsuite.Reply) Responder {
	return func(testsuite.ModelRequest) testsuite.Reply { return reply }
}

// InOrder gives the next reply whatever the request holds, and repeats the last.
func InOrder(replies ...testsuite.Reply) Responder {
	var asked atomic.Int64
	return func(testsuite.ModelRequest) testsuite.Reply { return replies[min(int(asked.Add(1)), len(replies))-1] }
}

// LastText returns the text of a request's last message.
func LastText(r testsuite.ModelRequest) string { return r.Messages[len(r.Messages)-1].Text }

// Conversation returns the text of each of a request's messages, on a line of its own.
func Conversation(r testsuite.ModelRequest) string {
	var all strings.Builder
	for _, message := range r.Messages {
		all.WriteString(message.Text + "\n")
	}
	return all.String()
}

// InSession returns a request in the session "s".
func InSession(prompt string) agent.Request {
	return agent.Request{Prompt: prompt, Scope: agent.Scope{Session: "s"}}
}

// DoNothing is a host tool that takes no arguments, and says that it ran.
func DoNothing(name string, class agent.Class) agent.Tool {
	ran := func(context.Context, agent.Call, struct{}) (string, error) { return name + " ran", nil }
	return agent.NewTool(name, "The tool "+name+".", ran, agent.WithClass(class))
}
