package llm

import (
	"context"
	"errors"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/models/providers/transport"
	"github.com/reckon/reckon/internal/parse/schema"
	"github.com/reckon/reckon/internal/text"
)

const (
	maxMessageBytes   = 1000
	maxReasoningBytes = 64 << 10
	// minSecretBytes keeps a placeholder key such as "x" from being blotted out of every word.
	minSecretBytes = 8
)

// Reply is a model's answer. Its message may have neither text nor calls, and its calls may be
// run only if Finish is [provider.Complete].
type Reply struct {
	Message chat.Message
	Finish  provider.Finish
	// Tokens is what the provider counted. PromptTokens is zero if it counted nothing.
	Tokens agent.Tokens
	// Priced is set if Tokens.CostUSD is the provider's own figure.
	Priced bool
	// Form is that of the last request that was sent for it, also with a failure.
	Form Form
}

// Ask buys at most one reply. It sends a request again only if a refusal shows that the server
// wants it in another form. onText, which may be nil, gets the text as it arrives, also from an
// attempt that then fails. The error is ctx's own, or a [*provider.Error] whose message is one
// bounded line without the key. With the latter, the reply estimates the output that was lost.
func (c *Client) Ask(ctx context.Context, key string, asked chat.Request, onText func(string)) (Reply, error) {
	q := c.learned.recall()
	for {
		request := c.translate(asked, key, q)
		tap := &transport.Tap{}
		reply, failure := c.attempt(transport.WithTap(ctx, tap), request, onText)
		form := c.formOf(request, q, tap.Body)
		if failure == nil {
			c.learned.keep(q)
			read := c.read(request, reply, q)
			read.Form = form
			return read, nil
		}
		if ctx.Err() != nil {
			return Reply{}, ctx.Err()
		}
		next := c.concede(q, asked, request, failure)
		if next == q {
			return Reply{Tokens: reply.Tokens, Form: form}, c.explain(failure, key)
		}
		q = next
	}
}

func (c *Client) translate(asked chat.Request, key string, q quirks) provider.Request {
	request := c.address(key)
	request.CacheKey = asked.CacheKey
	request.Summarize = !q.noSummaries && c.traits().Summarizes
	request.MaxOutputTokens = c.Limits().Output
	if q.plainOutput && c.MaxOutputTokens == 0 {
		request.MaxOutputTokens = min(request.MaxOutputTokens, plainOutput)
	}
	request.System = legalText(asked.System)
	for _, tool := range asked.Tools {
		request.Tools = append(request.Tools, provider.Tool{Name: tool.Name, Description: legalText(tool.Description), Schema: c.portable(tool.Schema)})
	}
	request.Messages = repair(asked.Messages, c.dialect(q))
	return request
}

func (c *Client) portable(written []byte) []byte {
	sent, cached := c.schemas.Get(string(written))
	if !cached {
		sent = []byte(legalJSON(string(schema.Portable(written))))
		c.schemas.Add(string(written), sent)
	}
	return sent
}

// read makes a provider's reply into a message of the conversation.
func (c *Client) read(request provider.Request, got provider.Reply, q quirks) Reply {
	answer, thoughts := tagsFor(request).split(got.Text, got.Reasoning == "" && !c.atVendor())
	reply := Reply{
		Message: chat.Message{
			Role:      chat.Assistant,
			Text:      answer,
			Reasoning: text.Ends(strings.TrimSpace(got.Reasoning+"\n\n"+thoughts), maxReasoningBytes),
			Opaque:    got.Opaque,
			Origin:    c.origin(),
			Rebased:   q.noSignatures,
		},
		Finish: got.Finish,
		Tokens: plausible(got.Tokens),
		Priced: got.Priced && got.Tokens.CostUSD >= 0,
	}
	ids := usedIDs(request.Messages)
	for _, call := range got.Calls {
		if blank(call.Arguments) && got.Finish == provider.Complete {
			call.Arguments = "{}"
		}
		made := chat.Call{ID: ids.claim(call.ID, anyID), Name: call.Name, Arguments: call.Arguments, Opaque: call.Opaque}
		reply.Message.Calls = append(reply.Message.Calls, made)
	}
	if got.Finish == provider.Complete && len(got.Calls) == 0 && isCallInText(answer, request.Tools) {
		reply.Finish = provider.Garbled
	}
	return reply
}

// plausible keeps a provider's figures from giving a budget back, or overflowing it.
func plausible(tokens agent.Tokens) agent.Tokens {
	const mostTokens, mostDollars = 1 << 30, 1e6
	count := func(n int) int { return min(max(n, 0), mostTokens) }
	return agent.Tokens{
		PromptTokens:     count(tokens.PromptTokens),
		CompletionTokens: count(tokens.CompletionTokens),
		CachedTokens:     count(tokens.CachedTokens),
		CacheWriteTokens: count(tokens.CacheWriteTokens),
		ReasoningTokens:  count(tokens.ReasoningTokens),
		CostUSD:          min(max(tokens.CostUSD, 0), mostDollars),
	}
}

// explain blots out the key, and the profile's headers, which may hold another.
func (c *Client) explain(err error, key string) *provider.Error {
	failure := asFailure(err)
	secrets := []string{key}
	for _, value := range c.Headers {
		secrets = append(secrets, strings.TrimPrefix(value, "Bearer "))
	}
	for _, secret := range secrets {
		if len(secret) >= minSecretBytes {
			failure.Message = strings.ReplaceAll(failure.Message, secret, "[redacted]")
		}
	}
	failure.Message = text.Line(failure.Message, maxMessageBytes)
	return failure
}

// asFailure returns a copy, since a provider may return one value every time.
func asFailure(err error) *provider.Error {
	if told, ok := errors.AsType[*provider.Error](err); ok {
		return new(*told)
	}
	return &provider.Error{Kind: provider.Unavailable, Message: err.Error(), MaybeBilled: true}
}
