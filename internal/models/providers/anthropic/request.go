package anthropic

import (
	"encoding/json"
	"slices"
	"strings"

	sdk "github.com/anthropics/anthropic-sdk-go"
	"github.com/anthropics/anthropic-sdk-go/packages/param"

	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/models/providers/opaque"
)

// params translates a request, and returns the digest that binds its reply's thinking to it.
func (api Messages) params(request provider.Request) (params sdk.MessageNewParams, digest string) {
	params = sdk.MessageNewParams{
		Model:        request.Model,
		MaxTokens:    int64(request.MaxOutputTokens),
		OutputConfig: sdk.OutputConfigParam{Effort: sdk.OutputConfigEffort(request.Effort)},
	}
	if !blank(request.System) {
		params.System = []sdk.TextBlockParam{{Text: request.System}}
	}
	for _, tool := range request.Tools {
		params.Tools = append(params.Tools, api.tool(tool))
	}

	seen := newPrefix(request)
	for _, m := range request.Messages {
		kept := opaque.Read[thinking](m.Opaque)
		if kept.Prefix != "" && kept.Prefix != seen.digest() {
			kept = thinking{}
		}
		seen.add(m, kept)
		switch m.Role {
		case provider.Assistant:
			params.Messages = append(params.Messages, sdk.NewAssistantMessage(assistantBlocks(m, kept.Blocks)...))
		case provider.Result:
			params.Messages = addForUser(params.Messages, resultBlock(m))
		default:
			params.Messages = addForUser(params.Messages, userBlocks(m)...)
		}
	}
	if request.CacheKey != "" {
		markCache(&params)
	}
	return params, seen.digest()
}

func (api Messages) tool(tool provider.Tool) sdk.ToolUnionParam {
	defined := &sdk.ToolParam{Name: tool.Name, InputSchema: param.Override[sdk.ToolInputSchemaParam](tool.Schema)}
	if tool.Description != "" {
		defined.Description = sdk.String(tool.Description)
	}
	if api.EagerCalls {
		defined.EagerInputStreaming = sdk.Bool(true)
	}
	return sdk.ToolUnionParam{OfTool: defined}
}

// addForUser puts results, and all that follows them, into the one message after the assistant's.
func addForUser(messages []sdk.MessageParam, blocks ...sdk.ContentBlockParamUnion) []sdk.MessageParam {
	last := len(messages) - 1
	if last < 0 || messages[last].Role != sdk.MessageParamRoleUser {
		return append(messages, sdk.NewUserMessage(blocks...))
	}
	messages[last].Content = append(messages[last].Content, blocks...)
	return messages
}

// markCache marks the system prompt, which runs share, and the end of the request, for the next
// turn to read. It marks the end of the last request too: a mark looks back only 20 blocks, and
// one reply with many calls is more.
func markCache(params *sdk.MessageNewParams) {
	if len(params.System) > 0 {
		params.System[0].CacheControl = sdk.NewCacheControlEphemeralParam()
	}
	last := len(params.Messages) - 1
	for _, i := range []int{last - 2, last} {
		if i >= 0 {
			blocks := params.Messages[i].Content
			*blocks[len(blocks)-1].GetCacheControl() = sdk.NewCacheControlEphemeralParam()
		}
	}
}

func userBlocks(m provider.Message) []sdk.ContentBlockParamUnion {
	var blocks []sdk.ContentBlockParamUnion
	for _, media := range m.Media {
		blocks = append(blocks, mediaBlock(media))
	}
	return append(blocks, sdk.NewTextBlock(m.Text))
}

func resultBlock(m provider.Message) sdk.ContentBlockParamUnion {
	result := &sdk.ToolResultBlockParam{
		ToolUseID: m.CallID,
		Content:   []sdk.ToolResultBlockParamContentUnion{{OfText: &sdk.TextBlockParam{Text: m.Text}}},
	}
	if m.Failed {
		result.IsError = sdk.Bool(true)
	}
	for _, media := range m.Media {
		block := mediaBlock(media)
		result.Content = append(result.Content, sdk.ToolResultBlockParamContentUnion{OfImage: block.OfImage, OfDocument: block.OfDocument})
	}
	return sdk.ContentBlockParamUnion{OfToolResult: result}
}

func mediaBlock(media provider.Media) sdk.ContentBlockParamUnion {
	content, inline := media.Base64()
	switch {
	case media.IsImage() && inline:
		return sdk.NewImageBlockBase64(media.Type, content)
	case media.IsImage():
		return sdk.NewImageBlock(sdk.URLImageSourceParam{URL: media.URL})
	}
	block := sdk.NewDocumentBlock(sdk.URLPDFSourceParam{URL: media.URL})
	if inline {
		block = sdk.NewDocumentBlock(sdk.Base64PDFSourceParam{Data: content})
	}
	block.OfDocument.Title = sdk.String(media.Name)
	return block
}

// assistantBlocks puts a reply's text and calls back in their places between its thinking.
func assistantBlocks(m provider.Message, layout []slot) []sdk.ContentBlockParamUnion {
	if !slices.ContainsFunc(layout, func(s slot) bool { return s.Type == blockText }) {
		layout = append(layout, slot{Type: blockText})
	}
	var lengths []int
	for _, s := range layout {
		if s.Type == blockText {
			lengths = append(lengths, s.Length)
		}
	}
	texts := opaque.Split(m.Text, lengths)
	calls := m.Calls

	var blocks []sdk.ContentBlockParamUnion
	for _, s := range layout {
		switch {
		case s.Type == blockThinking:
			blocks = append(blocks, sdk.NewThinkingBlock(s.Signature, s.Thinking))
		case s.Type == blockRedacted:
			blocks = append(blocks, sdk.NewRedactedThinkingBlock(s.Signature))
		case s.Type == blockText:
			if !blank(texts[0]) {
				blocks = append(blocks, sdk.NewTextBlock(texts[0]))
			}
			texts = texts[1:]
		case len(calls) > 0:
			blocks = append(blocks, callBlock(calls[0]))
			calls = calls[1:]
		}
	}
	for _, call := range calls {
		blocks = append(blocks, callBlock(call))
	}
	return blocks
}

func callBlock(call provider.Call) sdk.ContentBlockParamUnion {
	return sdk.NewToolUseBlock(call.ID, json.RawMessage(call.Arguments), call.Name)
}

func blank(s string) bool { return strings.TrimSpace(s) == "" }
