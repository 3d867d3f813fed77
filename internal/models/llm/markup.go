package llm

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/models/providers/transport"
)

// nameReach is how far after its opening tag a call names its tool, in bytes.
const nameReach = 200

var (
	// callTag matches the ways in which models' chat templates open a tool call.
	callTag = transport.AnyOf(
		`<(\w+:)?(tool_calls?|tool_use|tool_code|function_calls?)>`, `<function[= ]`, `<(\w+:)?invoke name=`, `\[TOOL_(CALLS|REQUEST)\]`,
		`<\|(tool_calls?|tool_calls?_\w*(begin|start)|python_tag)\|?>`, `<start_function_call>`, `<｜(tool▁calls?▁begin｜>|DSML｜)`,
		`(<\|start\|>assistant|<\|channel\|>\w+) to=`, `\bfunctools\[`,
	)
	wholeFence = regexp.MustCompile("(?s)^```[\\w-]*\\s(.*)```$")
	quotedCode = regexp.MustCompile("(?s)```.*?```|`[^`\n]*`")
	// pythonCall matches read_file(path="a"), as Llama and Gemma write it.
	pythonCall = regexp.MustCompile(`(?s)^\[?(?:print\()?(?:default_api\.|functions\.)?([\w-]+)\((?:\w+ ?=.*)?\)+\]?$`)
)

// isCallInText reports whether a reply is a tool call that the server did not read as one. It is
// not run: text that only looks like a call must never change the world.
func isCallInText(reply string, tools []provider.Tool) bool {
	if len(tools) == 0 {
		return false
	}
	offered := func(name string) bool {
		return slices.ContainsFunc(tools, func(tool provider.Tool) bool { return tool.Name == name })
	}
	bare := strings.TrimSpace(reply)
	if fenced := wholeFence.FindStringSubmatch(bare); fenced != nil && !strings.Contains(fenced[1], "```") {
		bare = strings.TrimSpace(fenced[1])
	}
	if at := callTag.FindStringIndex(bare); at != nil && at[0] == 0 {
		return true
	}
	if call := pythonCall.FindStringSubmatch(bare); call != nil && offered(call[1]) {
		return true
	}
	return offered(nameInJSON(bare)) || announcesCall(quotedCode.ReplaceAllString(reply, ""), tools)
}

// announcesCall finds a call of a tool on offer after some words, such as "I will write it."
func announcesCall(prose string, tools []provider.Tool) bool {
	for _, at := range callTag.FindAllStringIndex(prose, -1) {
		after := prose[at[1]:min(at[1]+nameReach, len(prose))]
		if slices.ContainsFunc(tools, func(tool provider.Tool) bool { return strings.Contains(after, tool.Name) }) {
			return true
		}
	}
	return false
}

// writtenCall is a call as JSON, in the shapes that models use.
type writtenCall struct {
	Name       string          `json:"name"`
	Tool       string          `json:"tool"`
	Arguments  json.RawMessage `json:"arguments"`
	Parameters json.RawMessage `json:"parameters"`
	Input      json.RawMessage `json:"input"`
	Args       json.RawMessage `json:"args"`
	Function   json.RawMessage `json:"function"`
	Calls      json.RawMessage `json:"tool_calls"`
}

// nameInJSON returns the tool's name if s begins with a call, or a list of calls, in JSON.
func nameInJSON(s string) string {
	// A call may be in a function, in a list, in tool_calls.
	const wrappers = 3
	for range wrappers {
		var call writtenCall
		if json.NewDecoder(strings.NewReader(strings.TrimPrefix(s, "["))).Decode(&call) != nil {
			return ""
		}
		if len(call.Arguments)+len(call.Parameters)+len(call.Input)+len(call.Args) > 0 {
			return call.Name + call.Tool
		}
		s = string(call.Calls) + string(call.Function)
	}
	return ""
}
