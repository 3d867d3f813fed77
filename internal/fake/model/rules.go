package model

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	errNotStreamed = errors.New("the scripted model only streams")

	mistralCallID = regexp.MustCompile(`^[a-zA-Z0-9]{9}$`)
)

// check applies the rules of the strictest providers together, whatever the API.
func (r Request) check() error {
	if r.Model == "" || len(r.Messages) == 0 {
		return errors.New("a model and at least one message are required")
	}
	if hasNUL(r.Body) {
		return errors.New("a string in the request holds a NUL")
	}
	for i, m := range r.Messages {
		if err := checkContent(r.API, m); err != nil {
			return fmt.Errorf("message %d (%s) %w", i, m.Role, err)
		}
	}
	if err := checkCalls(r.Messages); err != nil {
		return err
	}
	if isMistral(r.Model) {
		return checkForMistral(r.Messages)
	}
	return nil
}

func checkContent(api string, m Message) error {
	hasMedia := len(m.Images)+len(m.Documents) > 0
	switch {
	case m.Role != user && m.Role != assistant && m.Role != tool:
		return errors.New("has an unknown role")
	case isBlank(m.Text) && len(m.Calls) == 0 && !hasMedia:
		return errors.New("has no content")
	case hasMedia && (m.Role == assistant || m.Role == tool && api == apiChat):
		return errors.New("has an image or a document, which that role may not")
	}
	return checkMedia(api, m)
}

// checkCalls requires that each call is well formed, and answered before the conversation goes on.
func checkCalls(messages []Message) error {
	var open []string
	seen := map[string]bool{}
	for i, m := range messages {
		at := slices.Index(open, m.CallID)
		switch {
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
			seen[call.ID] = true
			open = append(open, call.ID)
		}
	}
	if len(open) > 0 {
		return fmt.Errorf("call %q has no result", open[0])
	}
	return nil
}

func isMistral(model string) bool { return strings.Contains(strings.ToLower(model), "mistral") }

func checkForMistral(messages []Message) error {
	for i, m := range messages {
		if i > 0 && m.Role == user && messages[i-1].Role == tool {
			return fmt.Errorf("message %d: Unexpected role 'user' after role 'tool'", i)
		}
		for _, call := range m.Calls {
			if !mistralCallID.MatchString(call.ID) {
				return fmt.Errorf("message %d: the call id %q is not 9 letters or digits", i, call.ID)
			}
		}
	}
	return nil
}

func isBlank(s string) bool { return strings.TrimSpace(s) == "" }
