package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/proof"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
)

const probeTimeout = 30 * time.Second

// Probe names a read tool that can show what became of a call whose answer was lost. In its
// values, the string "$key" stands for the call's key, and "$arguments.NAME" for an argument.
type Probe struct {
	// Tool is the server's own name for the read.
	Tool string `json:"tool"`
	// Arguments are the read's.
	Arguments map[string]json.RawMessage `json:"arguments,omitempty"`
	// Applied is what the read's answer contains only if the call took effect.
	Applied json.RawMessage `json:"applied"`
	// NeverApplied is what the answer contains only if the call did not take effect and no longer
	// can, even if the server has it still. The call is then sent again. Empty means that no answer
	// proves that.
	NeverApplied json.RawMessage `json:"never_applied,omitempty"`
}

func (p Probe) references() ([]string, error) {
	return references(encode(p.Arguments), p.Applied, p.NeverApplied)
}

// findsByKey reports whether what the probe takes for applied can be no other call's doing.
func (p Probe) findsByKey() bool {
	used, _ := references(encode(p.Arguments), p.Applied) // the settings have been checked
	return slices.Contains(used, keyReference)
}

// sighting is a probe's answer, as its settings read it.
type sighting struct {
	proof agent.Proof
	// failed is set for an answer with isError.
	failed bool
	text   string
}

// lacksEffect reports whether the server has said that the effect is not there, at least for now.
func (s sighting) lacksEffect() bool {
	return s.proof == agent.ProofNotApplied || s.proof == agent.ProofNone && !s.failed
}

// probe looks for evidence of a lost call.
func (t remoteTool) probe(ctx context.Context, call tools.Call, recorded json.RawMessage) (tools.Finding, error) {
	var sent intent
	if json.Unmarshal(recorded, &sent) != nil {
		return tools.Finding{Note: "the journal has nothing by which its probe could find it"}, nil
	}
	seen, err := t.look(ctx, call.Arguments, sent.Key)
	if err != nil {
		return tools.Finding{}, err
	}
	reader := t.listed.probe.Tool
	found := tools.Finding{LastOutput: seen.text}
	switch {
	case seen.proof == agent.ProofNone:
		found.Note = "the answer of its probe, " + reader + ", proves nothing"
	case seen.proof == agent.ProofNotApplied:
		found.NotApplied = proof.NothingHappened(proof.ProbeDeclared)
		found.Note = "its probe, " + reader + ", shows that it was never applied"
	case !t.listed.probe.findsByKey() && !sent.Unseen:
		found.Note = "its probe, " + reader + ", shows such an effect, which may have been there before the call"
	default:
		found.Applied = true
		found.Note = "its probe, " + reader + ", shows that it was applied"
		// The read's own answer is left out, since the run's rules may keep the model from that tool.
		found.Result.Text = "This call's reply was lost. The server's tool " + reader + " shows that it took effect. Do not repeat it."
	}
	return found, nil
}

// unseen reports whether a probe that cannot tell one call's effect from another's finds none yet.
func (t remoteTool) unseen(ctx context.Context, arguments json.RawMessage, key string) bool {
	if t.listed.probe == nil || t.listed.probe.findsByKey() {
		return false
	}
	seen, err := t.look(ctx, arguments, key)
	return err == nil && seen.lacksEffect()
}

// look puts the probe's question about a call to the server.
func (t remoteTool) look(ctx context.Context, arguments json.RawMessage, key string) (sighting, error) {
	probe := t.listed.probe
	resolve, err := resolver(arguments, key)
	if err != nil {
		return sighting{}, err
	}
	question, err := expand(encode(probe.Arguments), resolve)
	if err != nil {
		return sighting{}, err
	}
	reply, err := t.read(ctx, &sdk.CallToolParams{Name: probe.Tool, Arguments: question})
	if err != nil {
		return sighting{}, err
	}
	return probe.judge(reply, resolve)
}

// resolver returns what the references in a probe's templates stand for in one call.
func resolver(arguments json.RawMessage, key string) (func(string) (json.RawMessage, error), error) {
	fields, err := fieldsOf(arguments)
	if err != nil {
		return nil, err
	}
	return func(reference string) (json.RawMessage, error) {
		name, isArgument := strings.CutPrefix(reference, argumentReference)
		switch {
		case isArgument && !isAbsent(fields[name]):
			return fields[name], nil
		case !isArgument && key != "":
			return encode(key), nil
		}
		return nil, fmt.Errorf("the call has no value for %s", reference)
	}, nil
}

// readout is what a read gave.
type readout struct {
	// value is its structured content, or else its text: as JSON if it is that, or as a string.
	value  any
	text   string
	failed bool
}

func (p Probe) judge(reply readout, resolve func(string) (json.RawMessage, error)) (sighting, error) {
	shows := func(template json.RawMessage) (bool, error) {
		if isAbsent(template) {
			return false, nil
		}
		pattern, err := expand(template, resolve)
		return err == nil && fits(pattern, reply.value), err
	}
	applied, err := shows(p.Applied)
	if err != nil {
		return sighting{}, err
	}
	never, err := shows(p.NeverApplied)
	if err != nil {
		return sighting{}, err
	}
	seen := sighting{failed: reply.failed, text: reply.text}
	switch {
	case applied && never:
		return sighting{}, errors.New("its answer fits both applied and never_applied")
	case applied && !reply.failed:
		seen.proof = agent.ProofApplied
	case never:
		seen.proof = agent.ProofNotApplied
	}
	return seen, nil
}

// read makes a call with nobody to answer its questions.
func (t remoteTool) read(ctx context.Context, params *sdk.CallToolParams) (readout, error) {
	ctx, cancel := context.WithTimeout(ctx, min(probeTimeout, t.listed.Timeout))
	defer cancel()
	x, err := t.readOnce(ctx, params)
	switch {
	case err != nil:
		return readout{}, err
	case x.err != nil:
		return readout{}, x.conn.failure(x.err)
	case x.result.NeedsInput(), hasOnlyState(x.result):
		return readout{}, errProbeAsked
	}
	reply := readoutOf(x.result)
	reply.text = text.Clip(x.conn.redact(reply.text), maxQuestion)
	return reply, nil
}

var errProbeAsked = errors.New("it asked for input")

// readOnce returns an exchange that is done.
func (t remoteTool) readOnce(ctx context.Context, params *sdk.CallToolParams) (*exchange, error) {
	// The call may have been lost with its session.
	c, err := t.pool.connectChecked(ctx, t.scope, t.server, (*connection).hasSession)
	if err != nil {
		return nil, err
	}
	defer c.pin()()
	if err := t.pool.endRivals(ctx, c, t.listed.original); err != nil {
		return nil, err
	}
	x, err := c.send(params, intent{})
	if err != nil {
		return nil, c.failure(err)
	}
	defer x.cancel()
	select {
	case <-x.done:
	case <-x.asks:
		return nil, errProbeAsked
	case <-ctx.Done():
		return nil, x.unanswered(ctx.Err())
	}
	t.pool.retireIfBroken(x)
	return x, nil
}

func readoutOf(result *sdk.CallToolResult) readout {
	reply := readout{failed: result.IsError}
	var parts []string
	for _, content := range result.Content {
		if content, ok := content.(*sdk.TextContent); ok {
			parts = append(parts, content.Text)
		}
	}
	reply.text = strings.TrimSpace(strings.Join(parts, "\n"))
	if result.StructuredContent != nil {
		reply.text = string(encode(result.StructuredContent))
	}
	var isJSON bool
	reply.value, isJSON = decode([]byte(reply.text))
	if !isJSON {
		reply.value = reply.text
	}
	return reply
}
