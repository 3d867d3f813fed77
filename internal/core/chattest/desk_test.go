package chattest_test

import (
	"bytes"
	"context"
	"encoding/json"
	"sync/atomic"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/models/llm"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite"
)

func TestMain(m *testing.M) { coretest.Main(m) }

// desk is a worker with the presets "triage" and "billing", which hand off to each other.
type desk struct {
	*coretest.Worker
	t       *testing.T
	refunds atomic.Int32
}

type order struct {
	ID string `json:"id"`
}

var (
	say       = testsuite.Say("done")
	refund    = testsuite.Use("refund", order{"7"})
	toBilling = testsuite.Use("handoff", `{"agent": "billing"}`)
	toTriage  = testsuite.Use("handoff", `{"agent": "triage"}`)
)

// newDesk has the model give the replies in turn, and then say "done".
func newDesk(t *testing.T, replies ...testsuite.Reply) *desk {
	t.Parallel()
	d := &desk{t: t}
	pay := func(context.Context, agent.Call, order) (string, error) {
		d.refunds.Add(1)
		return "refunded", nil
	}
	look := func(context.Context, agent.Call, order) (string, error) { return "shipped", nil }
	respond := func(r testsuite.ModelRequest) testsuite.Reply {
		if r.Turn() < len(replies) {
			return replies[r.Turn()]
		}
		return say
	}
	d.Worker = coretest.NewWorker(t, respond, engine.Options{
		Tools: []agent.Tool{agent.NewTool("refund", "Refund.", pay), agent.NewTool("look", "Look.", look)},
		Config: config.Config{
			Models: map[string]llm.Profile{"large": {Model: "large"}},
			Agents: map[string]agent.Request{
				"triage":  {Instructions: "Sort it.", Handoffs: []string{"billing"}, Tools: agent.ToolSet{Only: []string{"look"}}},
				"billing": {Instructions: "Pay it.", Description: "Refunds.", Model: "large", Handoffs: []string{"triage"}, Tools: agent.ToolSet{Only: []string{"refund"}}},
			},
		},
	})
	return d
}

// changePreset restarts the worker with a preset changed.
func (d *desk) changePreset(name string, change func(*agent.Request)) {
	preset := d.Options.Config.Agents[name]
	change(&preset)
	d.Options.Config.Agents[name] = preset
	d.Restart()
}

// useAPI restarts the worker with a profile that speaks an API.
func (d *desk) useAPI(profile, api string) {
	m := d.Options.Config.Models[profile]
	m.API = api
	d.Options.Config.Models[profile] = m
	d.Restart()
}

func inChat(prompt string) agent.Request {
	return agent.Request{Prompt: prompt, Scope: agent.Scope{Session: "chat"}}
}

func atTriage(prompt string) agent.Request {
	request := inChat(prompt)
	request.Agent = "triage"
	return request
}

func (d *desk) events(r *coretest.Run, kind agent.EventType) (found []agent.EventData) {
	d.Read(func(tx *store.Tx) {
		for _, event := range tx.Events(r.Key, 0, 1000) {
			if event.Type == kind {
				found = append(found, event.Data)
			}
		}
	})
	return found
}

// transcript returns each message as "role: text".
func (d *desk) transcript(r *coretest.Run) (lines []string) {
	chunk, err := d.Engine.Admin.ReadTranscript(d.t.Context(), d.Operator(), wire.ReadInput{Run: r.Name()})
	d.Check(err)
	for line := range bytes.Lines(chunk.Data) {
		var message agent.Message
		d.Check(json.Unmarshal(line, &message))
		lines = append(lines, message.Role+": "+message.Text)
	}
	return lines
}
