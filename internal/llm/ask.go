// Package llm makes one streamed call to an OpenAI-compatible model. A reply is returned whole
// or not at all, and whatever history comes in, a strict provider accepts what goes out.
package llm

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/chat"
)

// Reply is a model's complete answer. Its message may have neither text nor calls.
type Reply struct {
	Message chat.Message
	Tokens  agent.Tokens
	// Counted is set if the provider reported Tokens.
	Counted bool
	// Cut is set if the reply reached the output limit. Its calls must then not be run.
	Cut bool
}

// An assembler builds a reply from the events of one of the two APIs.
type assembler interface {
	// add takes the next event, and reports whether it shows the model at work.
	add(event []byte) (progress bool, err error)
	// reply returns errCut unless the events, or a closing [DONE], prove the reply complete.
	reply(done bool) (Reply, error)
}

// eventStream is what go-openai's streams have in common.
type eventStream interface {
	RecvRaw() ([]byte, error)
	Close() error
}

var errCut = errors.New("the stream ended before the reply was complete")

// Ask makes one attempt. onText, which may be nil, gets the text as it arrives, also from an
// attempt that then fails. The error is ctx's own, or an [*Error].
func Ask(ctx context.Context, p Profile, key string, req chat.Request, onText func(string)) (Reply, error) {
	if onText == nil {
		onText = func(string) {}
	}
	x := newExchange(ctx, p, key)
	defer x.close()

	req.Messages = repair(req.Messages, x.profile.origin(), SeesImages(p))
	var (
		reply Reply
		err   error
	)
	if x.profile.API == apiResponses {
		reply, err = x.askResponses(req, onText)
	} else {
		reply, err = x.askChat(req, onText)
	}
	if err != nil {
		return Reply{}, x.explain(ctx, err)
	}

	reply.Message.Role, reply.Message.Origin = chat.Assistant, x.profile.origin()
	ids := usedIDs(req.Messages)
	for i := range reply.Message.Calls {
		call := &reply.Message.Calls[i]
		call.ID = ids.claim(call.ID, true)
		if blank(call.Arguments) && !reply.Cut {
			call.Arguments = "{}"
		}
	}
	return reply, nil
}

// assemble reads to the end of the stream, since usage and errors can follow a finish reason.
func (x *exchange) assemble(stream eventStream, a assembler) (Reply, error) {
	defer func() { _ = stream.Close() }()
	for {
		event, err := stream.RecvRaw()
		if errors.Is(err, io.EOF) {
			x.drain()
			return a.reply(x.events.done)
		}
		if err != nil {
			return Reply{}, err
		}
		progress, err := a.add(event)
		if err != nil {
			return Reply{}, err
		}
		if progress {
			x.progress()
		}
	}
}

// Models returns the sorted ids of the models at the profile's endpoint. It needs no p.Model.
func Models(ctx context.Context, p Profile, key string) ([]string, error) {
	x := newExchange(ctx, p, key)
	defer x.close()
	list, err := x.client().ListModels(x.ctx)
	if err != nil {
		return nil, x.explain(ctx, err)
	}
	ids := make([]string, len(list.Models))
	for i, model := range list.Models {
		ids[i] = model.ID
	}
	slices.Sort(ids)
	return ids, nil
}
