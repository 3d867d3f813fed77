package mcp

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/parse/schema"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
)

const (
	actionAccept  = "accept"
	actionDecline = "decline"
	actionCancel  = "cancel"

	maxQuestion  = 4 << 10
	maxInterview = 64 << 10
)

// interview is the state of a [tools.Question]: what a server asked, and the answers so far.
// A person gets the questions one at a time, and the server gets the answers together.
type interview struct {
	Open    []question                   `json:"open"`
	Answers map[string]*sdk.ElicitResult `json:"answers,omitempty"`
	// RequestState goes back to a server that ended its call to ask.
	RequestState string `json:"request_state,omitempty"`
	// Held names the exchange of a server that kept its call open.
	Held string `json:"held,omitempty"`
	// Intent is that of the call which asked.
	Intent intent `json:"intent,omitzero"`
}

type question struct {
	ID      string          `json:"id"`
	Message string          `json:"message"`
	Form    json.RawMessage `json:"form"`
}

func (c *connection) questionOf(id string, params *sdk.ElicitParams) question {
	form, _ := json.Marshal(params.RequestedSchema) // it came from JSON
	message := strings.TrimSpace(params.Message + "\n" + params.URL)
	return question{ID: id, Message: text.Clip(c.redact(message), maxQuestion), Form: form}
}

// askFor turns a result that asks for input into a question.
func (c *connection) askFor(result *sdk.CallToolResult, sent intent) (tools.Result, error) {
	fail := func(reason string) (tools.Result, error) {
		return tools.Result{}, fmt.Errorf("%w: MCP server %s %s", agent.ErrFailed, c.id.server, reason)
	}
	talk := interview{RequestState: result.RequestState, Intent: sent}
	for _, id := range slices.Sorted(maps.Keys(result.InputRequests)) {
		params, ok := result.InputRequests[id].(*sdk.ElicitParams)
		if !ok || params == nil {
			return fail("asked for sampling or roots, which are not offered")
		}
		talk.Open = append(talk.Open, c.questionOf(id, params))
	}
	if len(talk.Open) == 0 {
		return fail("is busy, and did not finish the call")
	}
	asked := talk.next(c.id.server, nil)
	if len(asked.State) > maxInterview {
		return fail(fmt.Sprintf("asked for input in more than %d KiB", maxInterview>>10))
	}
	return tools.Result{Question: asked}, nil
}

// next returns the first open question, with what was wrong with the last answer to it.
func (i interview) next(server string, fault error) *tools.Question {
	var b strings.Builder
	if fault != nil {
		fmt.Fprintf(&b, "That answer does not fit: %v\n", fault)
	}
	q := i.Open[0]
	fmt.Fprintf(&b, "The MCP server %s asks: %s\n", server, q.Message)
	switch len(q.fields()) {
	case 0:
		b.WriteString(`Answer "yes" or "no".`)
	case 1:
		fmt.Fprintf(&b, `Answer with the value, or "decline". The form: %s`, q.Form)
	default:
		fmt.Fprintf(&b, `Answer with a JSON object, or "decline". The form: %s`, q.Form)
	}
	state, _ := json.Marshal(i) // all of it came from JSON
	return &tools.Question{Text: text.Clip(b.String(), 3*maxQuestion), State: state}
}

// record closes the first open question, if the answer fits it.
func (i *interview) record(answer string) error {
	result, err := i.Open[0].parse(strings.TrimSpace(answer))
	if err != nil {
		return err
	}
	if i.Answers == nil {
		i.Answers = map[string]*sdk.ElicitResult{}
	}
	i.Answers[i.Open[0].ID] = result
	i.Open = i.Open[1:]
	return nil
}

func (i interview) responses() sdk.InputResponseMap {
	responses := sdk.InputResponseMap{}
	for id, answer := range i.Answers {
		responses[id] = answer
	}
	return responses
}

func (q question) fields() map[string]*jsonschema.Schema {
	var form jsonschema.Schema
	if len(q.Form) > maxInterview || json.Unmarshal(q.Form, &form) != nil {
		return nil
	}
	return form.Properties
}

var yesOrNo = map[string]bool{"yes": true, "y": true, "true": true, "no": false, "n": false, "false": false}

func (q question) parse(answer string) (*sdk.ElicitResult, error) {
	word := strings.ToLower(answer)
	fields := q.fields()
	yes, isYesOrNo := yesOrNo[word]
	switch {
	case word == actionDecline, word == actionCancel:
		return &sdk.ElicitResult{Action: word}, nil
	case len(fields) == 0 && !isYesOrNo:
		return nil, errors.New("it is neither yes nor no")
	case len(fields) == 0 && yes:
		return &sdk.ElicitResult{Action: actionAccept}, nil
	case len(fields) == 0:
		return &sdk.ElicitResult{Action: actionDecline}, nil
	}
	var content map[string]any
	if json.Unmarshal([]byte(answer), &content) != nil || content == nil {
		if len(fields) > 1 {
			return nil, errors.New("it is not a JSON object")
		}
		content = map[string]any{}
		for name, field := range fields {
			content[name] = valueOf(answer, field)
		}
	}
	encoded, _ := json.Marshal(content) // it came from JSON
	if err := schema.CompileLenient(q.Form).Check(encoded); err != nil {
		return nil, err
	}
	return &sdk.ElicitResult{Action: actionAccept, Content: content}, nil
}

// valueOf reads plain text as the type that a field has.
func valueOf(answer string, field *jsonschema.Schema) (value any) {
	if field == nil || field.Type == "string" {
		return answer
	}
	if yes, ok := yesOrNo[strings.ToLower(answer)]; ok && field.Type == "boolean" {
		return yes
	}
	if json.Unmarshal([]byte(answer), &value) != nil {
		return answer
	}
	return value
}
