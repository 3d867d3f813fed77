package anthropic

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	sdk "github.com/anthropics/anthropic-sdk-go"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/models/providers/opaque"
)

// assembler builds a reply from a stream's events. The SDK's own would replace arguments that
// are not JSON, which the model must be told of.
type assembler struct {
	onDelta func(provider.Delta)
	// prefix is the digest of the request.
	prefix string

	blocks     map[int64]*block
	usage      sdk.MessageDeltaUsage
	stopReason sdk.StopReason
	refusal    sdk.RefusalStopDetails
	stopped    bool
}

// block is a content block under way. Its content is text, thinking or arguments, by its type.
type block struct {
	kind, id, name string
	// input is a call's arguments if they come whole, and not as deltas.
	input              string
	content, signature strings.Builder
}

func (a *assembler) add(event sdk.MessageStreamEventUnion) {
	switch event.Type {
	case "message_start":
		start := event.Message.Usage
		a.count(sdk.MessageDeltaUsage{
			InputTokens:              start.InputTokens,
			CacheReadInputTokens:     start.CacheReadInputTokens,
			CacheCreationInputTokens: start.CacheCreationInputTokens,
			OutputTokens:             start.OutputTokens,
		})
	case "content_block_start":
		start := event.ContentBlock
		b := a.block(event.Index)
		b.kind = start.Type
		b.id = start.ID
		b.name = start.Name
		b.input = start.JSON.Input.Raw()
		a.extend(b, start.Text, start.Thinking, start.Signature+start.Data)
	case "content_block_delta":
		delta := event.Delta
		a.extend(a.block(event.Index), delta.Text, delta.Thinking+delta.PartialJSON, delta.Signature)
	case "message_delta":
		a.stopReason = cmp.Or(event.Delta.StopReason, a.stopReason)
		a.refusal = event.Delta.StopDetails
		a.count(event.Usage)
	case "message_stop":
		a.stopped = true
	}
}

// block goes by index, since blocks may interleave. One that was never started is text.
func (a *assembler) block(index int64) *block {
	if a.blocks == nil {
		a.blocks = map[int64]*block{}
	}
	if a.blocks[index] == nil {
		a.blocks[index] = &block{kind: blockText}
	}
	return a.blocks[index]
}

func (a *assembler) extend(b *block, text, other, signature string) {
	b.content.WriteString(text)
	b.content.WriteString(other)
	b.signature.WriteString(signature)
	a.onDelta(provider.Delta{Text: text, Other: len(other) + len(signature)})
}

// count overwrites, since each figure is a total so far.
func (a *assembler) count(news sdk.MessageDeltaUsage) {
	u := &a.usage
	u.InputTokens = cmp.Or(news.InputTokens, u.InputTokens)
	u.CacheReadInputTokens = cmp.Or(news.CacheReadInputTokens, u.CacheReadInputTokens)
	u.CacheCreationInputTokens = cmp.Or(news.CacheCreationInputTokens, u.CacheCreationInputTokens)
	u.OutputTokens = cmp.Or(news.OutputTokens, u.OutputTokens)
	u.OutputTokensDetails.ThinkingTokens = cmp.Or(news.OutputTokensDetails.ThinkingTokens, u.OutputTokensDetails.ThinkingTokens)
}

func (a *assembler) reply() provider.Reply {
	reply := a.content()
	switch a.stopReason {
	case "max_tokens", "model_context_window_exceeded", "pause_turn":
		reply.Finish = provider.Cut
	case "refusal":
		reply = provider.Reply{Finish: provider.Filtered, Text: cmp.Or(a.refusal.Explanation, string(a.refusal.Category))}
	}
	u := a.usage
	reply.Tokens = agent.Tokens{
		// input_tokens counts only what came after the last cache mark.
		PromptTokens:     int(u.InputTokens + u.CacheReadInputTokens + u.CacheCreationInputTokens),
		CompletionTokens: int(u.OutputTokens),
		CachedTokens:     int(u.CacheReadInputTokens),
		CacheWriteTokens: int(u.CacheCreationInputTokens),
		ReasoningTokens:  int(u.OutputTokensDetails.ThinkingTokens),
	}
	return reply
}

func (a *assembler) content() provider.Reply {
	var (
		reply    provider.Reply
		layout   []slot
		readable []string
		thought  bool
	)
	for _, index := range slices.Sorted(maps.Keys(a.blocks)) {
		b := a.blocks[index]
		content := b.content.String()
		switch b.kind {
		case blockText:
			reply.Text += content
			layout = append(layout, slot{Type: blockText, Length: len(content)})
		case blockCall:
			reply.Calls = append(reply.Calls, provider.Call{ID: b.id, Name: b.name, Arguments: cmp.Or(content, b.input)})
			layout = append(layout, slot{Type: blockCall})
		case blockThinking, blockRedacted:
			thought = true
			layout = append(layout, slot{Type: b.kind, Thinking: content, Signature: b.signature.String()})
			if content != "" {
				readable = append(readable, content)
			}
		}
	}
	reply.Reasoning = strings.Join(readable, "\n\n")
	if thought {
		reply.Opaque = opaque.Write(thinking{Prefix: a.prefix, Blocks: layout})
	}
	return reply
}
