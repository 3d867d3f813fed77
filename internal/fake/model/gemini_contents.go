package model

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	// geminiAssistant is Gemini's name for the assistant's role.
	geminiAssistant = "model"
	// skipSignature stands in for the signature of a call that another model made.
	skipSignature = "skip_thought_signature_validator"
)

type geminiContent struct {
	Role  string       `json:"role"`
	Parts []geminiPart `json:"parts,omitempty"`
}

type geminiPart struct {
	Text      *string         `json:"text,omitempty"`
	Thought   bool            `json:"thought,omitempty"`
	Signature string          `json:"thoughtSignature,omitempty"`
	Call      *geminiCall     `json:"functionCall,omitempty"`
	Response  *geminiResponse `json:"functionResponse,omitempty"`
	geminiMedia
}

type geminiCall struct {
	ID   string          `json:"id,omitempty"`
	Name string          `json:"name"`
	Args json.RawMessage `json:"args,omitempty"`
}

type geminiResponse struct {
	ID       string          `json:"id"`
	Name     string          `json:"name"`
	Response json.RawMessage `json:"response"`
	Parts    []geminiMedia   `json:"parts"`
}

type geminiMedia struct {
	Inline *struct {
		MIMEType    string `json:"mimeType"`
		Data        string `json:"data"`
		DisplayName string `json:"displayName"`
	} `json:"inlineData,omitempty"`
	File *struct {
		MIMEType    string `json:"mimeType"`
		URI         string `json:"fileUri"`
		DisplayName string `json:"displayName"`
	} `json:"fileData,omitempty"`
}

func (e *geminiExchange) readContents(r *Request, contents []geminiContent) error {
	// The current turn begins at the user's last content that does not answer calls.
	turnStart := 0
	for i, content := range contents {
		if content.Role == user && len(content.responses()) == 0 {
			turnStart = i
		}
	}

	var previous geminiContent
	for i, content := range contents {
		if err := content.check(previous); err != nil {
			return fmt.Errorf("contents[%d]: %w", i, err)
		}
		var err error
		if content.Role == user {
			err = e.readUser(r, content)
		} else {
			err = readModel(r, content, i > turnStart)
		}
		if err != nil {
			return fmt.Errorf("contents[%d]: %w", i, err)
		}
		previous = content
	}
	if previous.Role == geminiAssistant {
		return errors.New("contents: the conversation must end with a user turn")
	}
	return nil
}

// check applies the rules for a content's form, and for its place after the previous one.
func (c geminiContent) check(previous geminiContent) error {
	calls := previous.calls()
	responses := c.responses()
	switch {
	case c.Role != user && c.Role != geminiAssistant:
		return fmt.Errorf("the role %q is neither user nor model", c.Role)
	case previous.Role == "" && c.Role != user:
		return errors.New("the first content must be the user's")
	case len(c.Parts) == 0:
		return errors.New("parts must not be empty")
	case len(c.calls()) > 0 && previous.Role != user:
		return errors.New("a function call turn must come immediately after a user turn or a function response turn")
	case len(responses) != len(calls):
		return fmt.Errorf("the number of function response parts (%d) must equal the number of function call parts (%d) in the turn before", len(responses), len(calls))
	}
	for i, response := range responses {
		if response.Name != calls[i].Name || response.ID != calls[i].ID {
			return fmt.Errorf("function response %d is for %q with the id %q, but call %d is of %q with the id %q", i, response.Name, response.ID, i, calls[i].Name, calls[i].ID)
		}
	}
	for i, part := range c.Parts {
		if err := part.check(c.Role); err != nil {
			return fmt.Errorf("parts[%d]: %w", i, err)
		}
	}
	return nil
}

func (p geminiPart) check(role string) error {
	kinds := 0
	for _, isSet := range []bool{p.text() != "", p.Call != nil, p.Response != nil, p.Inline != nil, p.File != nil} {
		if isSet {
			kinds++
		}
	}
	switch {
	case kinds > 1:
		return errors.New("a part may hold only one kind of data")
	// A signature can arrive on a part with empty text, which must then be able to go back.
	case kinds == 0 && p.Signature == "":
		return errors.New("required oneof field 'data' must have one initialized field")
	case role == user && (p.Call != nil || p.Thought || p.Signature != ""):
		return errors.New("only the model's parts may be calls or thoughts, or be signed")
	case role != user && (p.Response != nil || p.Inline != nil || p.File != nil):
		return errors.New("only the user's parts may be function responses or media")
	}
	return nil
}

// readUser adds a tool message for each function response, then one message for all the rest.
func (e *geminiExchange) readUser(r *Request, content geminiContent) error {
	asking := len(r.Messages) - 1
	responses := content.responses()
	for i, response := range responses {
		if !isObject(string(response.Response)) {
			return fmt.Errorf("the response of %q is not an object", response.Name)
		}
		result := Message{Role: tool, CallID: r.Messages[asking].Calls[i].ID, Text: response.text()}
		for _, media := range response.Parts {
			if err := e.readMedia(&result, media); err != nil {
				return err
			}
		}
		r.Messages = append(r.Messages, result)
	}

	rest := content.Parts[len(responses):]
	if slices.ContainsFunc(rest, func(p geminiPart) bool { return p.Response != nil }) {
		return errors.New("function responses must come first in their content")
	}
	if len(rest) == 0 {
		return nil
	}
	m := Message{Role: user}
	for _, part := range rest {
		m.Text += part.text()
		if err := e.readMedia(&m, part.geminiMedia); err != nil {
			return err
		}
	}
	r.Messages = append(r.Messages, m)
	return nil
}

func (e *geminiExchange) readMedia(m *Message, media geminiMedia) error {
	var url, mediaType string
	switch {
	case media.Inline != nil:
		mediaType = media.Inline.MIMEType
		url = dataURL(mediaType, media.Inline.Data)
	case media.File == nil:
		return nil
	case strings.HasPrefix(media.File.URI, "data:"):
		return errors.New("fileData: a data: URL must be decoded and sent as inlineData")
	case media.File.MIMEType == "" && e.onVertex:
		return errors.New("fileData: Vertex requires a mimeType")
	default:
		mediaType = media.File.MIMEType
		url = media.File.URI
	}
	switch {
	case mediaType == pdf || mediaType == "" && strings.HasSuffix(url, ".pdf"):
		m.Documents = append(m.Documents, url)
	case mediaType == "" || slices.Contains(geminiImageTypes, mediaType):
		m.Images = append(m.Images, url)
	default:
		return fmt.Errorf("unsupported MIME type: %s", mediaType)
	}
	return nil
}

func readModel(r *Request, content geminiContent, inCurrentTurn bool) error {
	m := Message{Role: assistant}
	var thoughts string
	for _, part := range content.Parts {
		reasoning, err := part.signedReasoning(r.Model)
		if err != nil {
			return err
		}
		m.Reasoning += reasoning
		switch {
		case part.Thought:
			thoughts += part.text()
		case part.Call == nil:
			m.Text += part.text()
		case inCurrentTurn && len(m.Calls) == 0 && part.Signature == "":
			return fmt.Errorf("the function call %q is missing a thought_signature", part.Call.Name)
		default:
			// Gemini needs no ids, but a Message does.
			id := cmp.Or(part.Call.ID, fmt.Sprintf("unnamed_%d_%d", len(r.Messages), len(m.Calls)))
			m.Calls = append(m.Calls, Call{ID: id, Name: part.Call.Name, Arguments: cmp.Or(string(part.Call.Args), "{}")})
		}
	}
	m.Reasoning = cmp.Or(m.Reasoning, thoughts)
	r.Messages = append(r.Messages, m)
	return nil
}

// signedReasoning verifies the part's signature, if it has one.
func (p geminiPart) signedReasoning(model string) (string, error) {
	switch p.Signature {
	case "", skipSignature, base64.StdEncoding.EncodeToString([]byte(skipSignature)):
		return "", nil
	}
	reasoning, ok := verify(p.Signature, apiGemini, model, p.binding())
	if !ok {
		return "", errors.New("corrupted thought signature: it was changed, is another model's, or is not on the part that it came on")
	}
	return reasoning, nil
}

// binding ties a signature to its part. It leaves out a call's name and arguments, which a client
// may have to repair.
func (p geminiPart) binding() string {
	if p.Call != nil {
		return "call"
	}
	return "text " + p.text()
}

func (p geminiPart) text() string {
	if p.Text == nil {
		return ""
	}
	return *p.Text
}

func (c geminiContent) calls() []*geminiCall {
	var calls []*geminiCall
	for _, part := range c.Parts {
		if part.Call != nil {
			calls = append(calls, part.Call)
		}
	}
	return calls
}

func (c geminiContent) responses() []*geminiResponse {
	var responses []*geminiResponse
	for _, part := range c.Parts {
		if part.Response != nil {
			responses = append(responses, part.Response)
		}
	}
	return responses
}

// text returns the string under "output" or "error". Gemini reads any other object whole.
func (r geminiResponse) text() string {
	var usual struct {
		Output *string `json:"output"`
		Error  *string `json:"error"`
	}
	err := json.Unmarshal(r.Response, &usual)
	text := cmp.Or(usual.Output, usual.Error)
	if err != nil || text == nil {
		return string(r.Response)
	}
	return *text
}
