package model

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// Request is what the model was asked, in the same form for both APIs.
type Request struct {
	Model  string
	System string
	// Tools names the tools on offer.
	Tools []string
	// Messages is the conversation, without the system prompt.
	Messages []Message
	// Tokens is the size that the server reports, and holds against its window: a token for
	// every four bytes of text, schemas and arguments.
	Tokens int

	// URL (a path and query), Header and Body are as they were received.
	URL    string
	Header http.Header
	Body   []byte
}

// Message is one turn of a conversation.
type Message struct {
	// Role is "user", "assistant" or "tool".
	Role      string
	Text      string
	Images    []string
	Calls     []Call
	Reasoning string
	// CallID is the id of the call that a tool message answers.
	CallID string
}

const (
	user      = "user"
	assistant = "assistant"
	tool      = "tool"

	bytesPerToken    = 4
	tokensPerMessage = 4
	tokensPerImage   = 765
)

// Turn returns how many assistant messages the conversation holds.
func (r Request) Turn() int {
	turns := 0
	for _, m := range r.Messages {
		if m.Role == assistant {
			turns++
		}
	}
	return turns
}

// Prompt returns the text of the first user message.
func (r Request) Prompt() string {
	for _, m := range r.Messages {
		if m.Role == user {
			return m.Text
		}
	}
	return ""
}

// Results returns the results of the last assistant message's calls.
func (r Request) Results() []string {
	var results []string
	for _, m := range r.Messages {
		switch m.Role {
		case assistant:
			results = nil
		case tool:
			results = append(results, m.Text)
		}
	}
	return results
}

// count adds the conversation to r.Tokens.
func (r *Request) count() {
	r.Tokens += len(r.System) / bytesPerToken
	for _, m := range r.Messages {
		size := len(m.Text)
		for _, call := range m.Calls {
			size += len(call.Name) + len(call.Arguments)
		}
		r.Tokens += tokensPerMessage + size/bytesPerToken + tokensPerImage*len(m.Images)
	}
}

// function is a tool's definition, or a call of it.
type function struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters"`
	Arguments   string          `json:"arguments"`
}

var toolName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

func (r *Request) offer(f function) error {
	switch {
	case !toolName.MatchString(f.Name):
		return fmt.Errorf("tools: the name %q does not match %s", f.Name, toolName)
	case slices.Contains(r.Tools, f.Name):
		return fmt.Errorf("tools: %q is defined twice", f.Name)
	case !isObject(string(f.Parameters)):
		return fmt.Errorf("tools: the parameters of %q are not an object", f.Name)
	}
	r.Tools = append(r.Tools, f.Name)
	r.Tokens += (len(f.Name) + len(f.Description) + len(f.Parameters)) / bytesPerToken
	return nil
}

// check applies the rules of the strictest providers together.
func (r Request) check() error {
	if r.Model == "" || len(r.Messages) == 0 {
		return errors.New("a model and at least one message are required")
	}
	var open []string
	seen := map[string]bool{}
	for i, m := range r.Messages {
		at := slices.Index(open, m.CallID)
		switch {
		case m.Role != user && m.Role != assistant && m.Role != tool:
			return fmt.Errorf("message %d has the role %q", i, m.Role)
		case strings.TrimSpace(m.Text) == "" && len(m.Calls)+len(m.Images) == 0:
			return fmt.Errorf("message %d (%s) has no content", i, m.Role)
		case len(m.Images) > 0 && m.Role != user:
			return fmt.Errorf("message %d (%s) has an image, which only a user's message may", i, m.Role)
		case m.Role != tool && len(open) > 0:
			return fmt.Errorf("message %d (%s) comes before the result of call %q", i, m.Role, open[0])
		case m.Role == tool && at < 0:
			return fmt.Errorf("message %d is a result for %q, which is not an open call", i, m.CallID)
		case m.Role == tool:
			open = slices.Delete(open, at, at+1)
		}
		for _, call := range m.Calls {
			switch {
			case call.ID == "" || seen[call.ID]:
				return fmt.Errorf("message %d: the call id %q is empty or repeated", i, call.ID)
			case !toolName.MatchString(call.Name):
				return fmt.Errorf("message %d: the name %q does not match %s", i, call.Name, toolName)
			case !isObject(call.Arguments):
				return fmt.Errorf("message %d: the arguments of call %q are not a JSON object", i, call.ID)
			}
			seen[call.ID], open = true, append(open, call.ID)
		}
	}
	if len(open) > 0 {
		return fmt.Errorf("call %q has no result", open[0])
	}
	return nil
}

func isObject(s string) bool {
	return strings.HasPrefix(strings.TrimSpace(s), "{") && json.Valid([]byte(s))
}

// content is a message's content in either API: a string, or a list of parts.
type content struct {
	text   string
	images []string
}

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, &c.text)
	}
	var parts []struct {
		Text  string    `json:"text"`
		Image *imageURL `json:"image_url"`
	}
	err := json.Unmarshal(data, &parts)
	for _, part := range parts {
		c.text += part.Text
		if part.Image != nil {
			c.images = append(c.images, part.Image.URL)
		}
	}
	return err
}

// imageURL is an object in Chat Completions, and a string in the Responses API.
type imageURL struct {
	URL string `json:"url"`
}

func (u *imageURL) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &u.URL)
	}
	type object imageURL
	return json.Unmarshal(data, (*object)(u))
}
