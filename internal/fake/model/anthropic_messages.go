package model

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

var anthropicCallID = regexp.MustCompile(`^[a-zA-Z0-9_-]+$`)

type anthropicMessage struct {
	Role    string           `json:"role"`
	Content anthropicContent `json:"content"`
}

// anthropicContent is a list of blocks. A string stands for one block of text.
type anthropicContent []anthropicBlock

func (c *anthropicContent) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return decodeStrictly(data, (*[]anthropicBlock)(c))
	}
	*c = anthropicContent{{Type: "text"}}
	return json.Unmarshal(data, &(*c)[0].Text)
}

// anthropicBlock has the fields of every type of block in a request.
type anthropicBlock struct {
	Type         string     `json:"type"`
	CacheControl *cacheMark `json:"cache_control,omitempty"`

	Text      string          `json:"text,omitempty"`
	Citations json.RawMessage `json:"citations,omitempty"`

	Source  anthropicSource `json:"source,omitzero"`
	Title   string          `json:"title,omitempty"`
	Context string          `json:"context,omitempty"`

	Thinking  *string `json:"thinking,omitempty"`
	Signature string  `json:"signature,omitempty"`
	Data      string  `json:"data,omitempty"`

	ID     string          `json:"id,omitempty"`
	Name   string          `json:"name,omitempty"`
	Input  json.RawMessage `json:"input,omitempty"`
	Caller json.RawMessage `json:"caller,omitempty"`

	ToolUseID string           `json:"tool_use_id,omitempty"`
	IsError   bool             `json:"is_error,omitempty"`
	Content   anthropicContent `json:"content,omitempty"`
}

type anthropicSource struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type"`
	Data      string `json:"data"`
	URL       string `json:"url"`
}

func (e *anthropicExchange) readMessages(r *Request, messages []anthropicMessage) error {
	for i, m := range messages {
		switch {
		case m.Role != user && m.Role != assistant:
			return fmt.Errorf("messages.%d: the role %q is neither user nor assistant", i, m.Role)
		case i == 0 && m.Role != user:
			return errors.New("messages.0: the first message must be the user's")
		case i == len(messages)-1 && m.Role != user:
			return fmt.Errorf("messages.%d: the conversation must end with a user message", i)
		case len(m.Content) == 0:
			return fmt.Errorf("messages.%d: all messages must have non-empty content", i)
		}

		tokensBefore := e.prompt.tokens()
		var turn []Message
		for j, block := range m.Content {
			var err error
			turn, err = e.readBlock(turn, m.Role, block)
			if err != nil {
				return fmt.Errorf("messages.%d.content.%d: %w", i, j, err)
			}
			e.prompt.addBlock(m.Role, block, tokensBefore+countTokens(turn))
		}
		if turn[0].Role == tool && (i == 0 || messages[i-1].Role != assistant) {
			return fmt.Errorf("messages.%d: all tool_result blocks must be in the one message after their tool_use blocks", i)
		}
		r.Messages = append(r.Messages, turn...)
	}
	return nil
}

// readBlock adds a block to what its message has given so far: a tool message for each result,
// then one message for all the rest.
func (e *anthropicExchange) readBlock(turn []Message, role string, block anthropicBlock) ([]Message, error) {
	onlyResults := len(turn) == 0 || turn[len(turn)-1].Role == tool
	if block.Type == "tool_result" && role == user {
		if !onlyResults {
			return nil, errors.New("tool_result blocks must come first in their message")
		}
		result, err := e.readResult(block)
		return append(turn, result), err
	}

	if onlyResults {
		turn = append(turn, Message{Role: role})
	}
	m := &turn[len(turn)-1]
	switch {
	case role == assistant && block.Type == "tool_use":
		if !anthropicCallID.MatchString(block.ID) {
			return nil, fmt.Errorf("the id %q does not match %s", block.ID, anthropicCallID)
		}
		m.Calls = append(m.Calls, Call{ID: block.ID, Name: block.Name, Arguments: string(block.Input)})
		return turn, nil
	case role == assistant && (block.Type == "thinking" || block.Type == "redacted_thinking"):
		return turn, e.readThinking(m, block)
	}
	return turn, e.readTextOrMedia(m, block)
}

func (e *anthropicExchange) readResult(block anthropicBlock) (Message, error) {
	result := Message{Role: tool, CallID: block.ToolUseID}
	for _, inner := range block.Content {
		if inner.CacheControl != nil {
			return result, errors.New("cache_control belongs on the tool_result, not within its content")
		}
		if err := e.readTextOrMedia(&result, inner); err != nil {
			return result, err
		}
	}
	return result, nil
}

// readThinking must be called when e.prompt holds exactly what comes before the block.
func (e *anthropicExchange) readThinking(m *Message, block anthropicBlock) error {
	switch {
	case block.CacheControl != nil:
		return errors.New("cache_control cannot be set for thinking blocks")
	case block.Type == "redacted_thinking":
		return errors.New("invalid `data` in `redacted_thinking` block: this model wrote none")
	case block.Thinking == nil:
		return errors.New("thinking: Field required")
	}
	reasoning, ok := verify(block.Signature, apiAnthropic, e.prompt.fingerprint(), *block.Thinking)
	if !ok {
		return errors.New("invalid `signature` in `thinking` block: the block, the model or the conversation before it has changed")
	}
	m.Reasoning += reasoning
	return nil
}

func (e *anthropicExchange) readTextOrMedia(m *Message, block anthropicBlock) error {
	switch block.Type {
	case "text":
		if isBlank(block.Text) {
			return errors.New("text content blocks must contain non-whitespace text")
		}
		m.Text += block.Text
		return nil
	case "image":
		url, err := block.Source.url(e.cloud)
		m.Images = append(m.Images, url)
		return err
	case "document":
		url, err := block.Source.url(e.cloud)
		m.Documents = append(m.Documents, url)
		return err
	}
	return fmt.Errorf("a block of type %q is not allowed here", block.Type)
}

func (s anthropicSource) url(at cloud) (string, error) {
	switch {
	case s.Type == "base64":
		return dataURL(s.MediaType, s.Data), nil
	case s.Type != "url":
		return "", fmt.Errorf("source: the type %q is neither base64 nor url", s.Type)
	case at != "":
		return "", errors.New("source: URL sources are not supported on Bedrock and Vertex")
	case !strings.HasPrefix(s.URL, "https://"):
		return "", errors.New("source: only HTTPS URLs are supported")
	}
	return s.URL, nil
}
