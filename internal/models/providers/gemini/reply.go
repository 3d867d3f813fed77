package gemini

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/genai"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/models/providers/opaque"
	"github.com/reckon/reckon/internal/models/providers/transport"
)

// assembler builds a reply from a stream's chunks.
type assembler struct {
	onDelta func(provider.Delta)
	// raw holds the chunks that the SDK has been given and has not yet returned, as they came.
	raw [][]byte

	text, thoughts strings.Builder
	calls          []provider.Call
	slots          []slot

	finish  genai.FinishReason
	blocked genai.BlockedReason
	// why is the provider's word on either of those.
	why   string
	usage *genai.GenerateContentResponseUsageMetadata
}

type rawChunk struct {
	Candidates []struct {
		Content content `json:"content"`
	} `json:"candidates"`
}

func (a *assembler) add(chunk *genai.GenerateContentResponse) error {
	raw, err := transport.Decode[rawChunk](a.raw[0])
	a.raw = a.raw[1:]
	if err != nil {
		return err
	}
	if counts := chunk.UsageMetadata; counts != nil && counts.PromptTokenCount > 0 {
		a.usage = counts
	}
	if feedback := chunk.PromptFeedback; feedback != nil && feedback.BlockReason != "" {
		a.blocked = feedback.BlockReason
		a.why = feedback.BlockReasonMessage
	}
	if len(chunk.Candidates) == 0 || len(raw.Candidates) == 0 {
		return nil
	}
	for _, p := range raw.Candidates[0].Content.Parts {
		a.addPart(p)
	}
	if candidate := chunk.Candidates[0]; candidate.FinishReason != "" {
		a.finish = candidate.FinishReason
		a.why = candidate.FinishMessage
	}
	return nil
}

func (a *assembler) addPart(p part) {
	news := provider.Delta{Other: len(p.Signature)}
	last := len(a.slots) - 1
	switch {
	case p.Call != nil:
		a.calls = append(a.calls, provider.Call{
			ID:        p.Call.ID,
			Name:      strings.TrimPrefix(p.Call.Name, namePrefix),
			Arguments: string(p.Call.Args),
			Opaque:    opaque.Write(callOpaque{Signature: p.Signature, ID: p.Call.ID}),
		})
		a.slots = append(a.slots, slot{Call: true})
		news.Other += len(p.Call.Args)
	case p.Thought && p.Text != nil:
		a.thoughts.WriteString(*p.Text)
		if p.Signature != "" {
			a.slots = append(a.slots, slot{Thought: p.Text, Signature: p.Signature})
		}
		news.Other += len(*p.Text)
	default:
		if p.Text != nil {
			news.Text = *p.Text
		}
		a.text.WriteString(news.Text)
		if p.Signature == "" && last >= 0 && a.slots[last].isText() && a.slots[last].Signature == "" {
			a.slots[last].Length += len(news.Text)
		} else {
			a.slots = append(a.slots, slot{Length: len(news.Text), Signature: p.Signature})
		}
	}
	a.onDelta(news)
}

func (a *assembler) reply() (provider.Reply, error) {
	reply := provider.Reply{Text: a.text.String(), Calls: a.calls, Reasoning: a.thoughts.String()}
	if slices.ContainsFunc(a.slots, func(s slot) bool { return s.Signature != "" }) {
		reply.Opaque = opaque.Write(layout{Slots: a.slots})
	}
	reason := cmp.Or(string(a.blocked), string(a.finish))
	switch {
	case a.blocked != "" || isFilter(a.finish):
		reply = provider.Reply{Finish: provider.Filtered, Text: strings.TrimSpace(reason + " " + a.why)}
	case a.finish == "":
		return provider.Reply{}, transport.ErrCut
	case a.finish == genai.FinishReasonStop:
	case a.finish == genai.FinishReasonMaxTokens || a.finish == genai.FinishReasonContinuation:
		reply.Finish = provider.Cut
	case isGarbled(a.finish):
		reply.Finish = provider.Garbled
	case a.finish == genai.FinishReasonMissingThoughtSignature:
		return provider.Reply{}, &provider.Error{Kind: provider.Rejected, Message: "a thought signature is missing"}
	default:
		return provider.Reply{}, fmt.Errorf("the provider gave up on the reply (finish reason %q)", a.finish)
	}
	if u := a.usage; u != nil {
		reply.Tokens = agent.Tokens{
			PromptTokens:     int(u.PromptTokenCount + u.ToolUsePromptTokenCount),
			CompletionTokens: int(u.CandidatesTokenCount + u.ThoughtsTokenCount),
			CachedTokens:     int(u.CachedContentTokenCount),
			ReasoningTokens:  int(u.ThoughtsTokenCount),
		}
	}
	return reply, nil
}

func isFilter(reason genai.FinishReason) bool {
	return strings.HasPrefix(string(reason), "IMAGE_") || slices.Contains([]genai.FinishReason{
		genai.FinishReasonSafety, genai.FinishReasonRecitation, genai.FinishReasonLanguage, genai.FinishReasonBlocklist,
		genai.FinishReasonProhibitedContent, genai.FinishReasonSPII, genai.FinishReasonModelArmor, genai.FinishReasonEscalation,
		genai.FinishReasonPupLimitedDisabled,
	}, reason)
}

func isGarbled(reason genai.FinishReason) bool {
	return slices.Contains([]genai.FinishReason{
		genai.FinishReasonMalformedFunctionCall, genai.FinishReasonMalformedResponse,
		genai.FinishReasonUnexpectedToolCall, genai.FinishReasonTooManyToolCalls,
	}, reason)
}
