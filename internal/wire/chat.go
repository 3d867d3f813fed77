package wire

import (
	"github.com/reckon/reckon/agent"
)

// Receive stores a message for a live run, and shows it to watchers.
const Receive Op[ReceiveInput, ReceiveOutput] = "Receive"

// ReceiveInput is a message, which has a key.
type ReceiveInput struct {
	Ref     Ref         `json:"ref"`
	Message agent.Steer `json:"message"`
}

// ReceiveOutput is what became of a message.
type ReceiveOutput struct {
	Marked
	Refusal *agent.Error `json:"refusal,omitempty"`
	// Repeat means that the message came before, and that this run owes it no reply.
	Repeat bool `json:"repeat,omitempty"`
}

// RouteMessage says where a session's next message must go.
const RouteMessage ConsoleOp[RouteInput, Route] = "RouteMessage"

// RouteInput describes a message without its content.
type RouteInput struct {
	Scope agent.Scope `json:"scope"`
	// Agent is the request's preset, which may fill in the scope.
	Agent        string `json:"agent,omitempty"`
	Key          string `json:"key"`
	PromptDigest string `json:"prompt_digest"`
	// Imports is set if the request has messages, and so needs a new session.
	Imports bool `json:"imports,omitempty"`
}

// Route names one run. It names none while an operation such as a rewind holds the session.
type Route struct {
	// Delivered has the message already.
	Delivered string `json:"delivered,omitempty"`
	// Live has the session.
	Live string `json:"live,omitempty"`
	// Next is the id for the session's next run. Senders that race all get the same one, so
	// Temporal lets only one of them start it.
	Next string `json:"next,omitempty"`
}
