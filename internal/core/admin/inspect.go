package admin

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/core/turn"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/models/llm"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/wire"
)

// ReadRequest returns part of a turn's [agent.Inspection], as JSON. Nothing is stored for it, so each
// chunk is cut from a request that is rebuilt.
func (a *Admin) ReadRequest(ctx context.Context, c Caller, in wire.ReadInput) (wire.Chunk, error) {
	number, err := strconv.Atoi(in.Name)
	if err != nil {
		return wire.Chunk{}, plan.Invalid("%.40q is not the number of a turn", in.Name)
	}
	record, err := a.findRun(ctx, c, in.Run)
	if err != nil {
		return wire.Chunk{}, err
	}
	inspection, err := a.inspect(ctx, record, number)
	if err != nil {
		return wire.Chunk{}, err
	}

	whole := plainjson.Must(inspection)
	version := text.Digest(whole)
	if cmp.Or(in.From.Version, version) != version {
		return wire.Chunk{}, agent.Errorf(agent.CodeConflict, "the request of turn %d changed while it was being read; the run has tried again, or workers differ in their profiles", number)
	}
	offset := min(max(in.From.Offset, 0), len(whole))
	return cut(whole[offset:], wire.Position{Version: version, Offset: offset}), nil
}

func (a *Admin) inspect(ctx context.Context, record store.Run, number int) (agent.Inspection, error) {
	p, err := a.Runs.PlanAt(ctx, record.Key, number)
	if err != nil {
		return agent.Inspection{}, err
	}
	how := store.Asked{Profile: p.Model, Revealed: record.Revealed}
	var request chat.Request
	err = a.Store.Read(ctx, func(tx *store.Tx) error {
		start, err := tx.TurnStart(record, number)
		if err != nil {
			return err
		}
		if start.Asked != nil {
			how = *start.Asked
		}
		request = turn.Rebuild(tx, a.Store.ID, p, start.Head, how)
		return nil
	})
	if err != nil {
		return agent.Inspection{}, err
	}

	profile, known := a.Config.Models[how.Profile]
	if cmp.Or(how.Form.Model, profile.Model) == "" {
		return agent.Inspection{}, agent.Errorf(agent.CodeNotFound, "run %s asked the model profile %q, which this worker lacks", record.ID, how.Profile)
	}
	body, form, err := llm.Rebuild(ctx, profile, request, how.Form)
	if err != nil {
		return agent.Inspection{}, agent.Errorf(agent.CodeModelRejected, "%v", err)
	}

	inspection := agent.Inspection{
		Turn:    number,
		Profile: how.Profile,
		Model:   form.Model,
		API:     form.API,
		Body:    []byte(a.Secrets.Redact(string(body))),
		Text:    a.Secrets.Redact(layOut(request)),
	}
	switch {
	case form.Matches(inspection.Body):
		inspection.Exact = true
	case form.Digest == "":
		inspection.Caveat = "the turn has no digest of its request, as none had in release 1, so this is a guess from the profile as it is now"
	case form.Matches(body):
		inspection.Caveat = "the request held one of the worker's secrets, which is blotted out here"
	case !known:
		inspection.Caveat = fmt.Sprintf("it does not match the digest of what was sent, and this worker lacks the profile %q", how.Profile)
	default:
		inspection.Caveat = fmt.Sprintf("it does not match the digest of what was sent; the profile %q, or reckon, has changed since", how.Profile)
	}
	return inspection, nil
}

// layOut indents all that a model, a tool or a user wrote, so that none of it passes for a heading.
func layOut(request chat.Request) string {
	var out strings.Builder
	add := func(heading string, lines ...string) {
		body := strings.Trim(strings.Join(lines, "\n"), "\n")
		fmt.Fprintf(&out, "%s\n  %s\n\n", heading, strings.ReplaceAll(body, "\n", "\n  "))
	}
	add("system", request.System)
	var names []string
	for _, tool := range request.Tools {
		names = append(names, tool.Name)
	}
	add("tools", cmp.Or(strings.Join(names, ", "), "none"))

	for _, message := range request.Messages {
		lines := []string{message.Text}
		for range message.Images {
			lines = append(lines, "[an image]")
		}
		for _, file := range message.Media {
			lines = append(lines, fmt.Sprintf("[%s %q]", file.Type, file.Name))
		}
		for _, call := range message.Calls {
			lines = append(lines, "[call] "+call.Name+" "+call.Arguments)
		}
		add(string(message.Role), lines...)
	}
	return out.String()
}
