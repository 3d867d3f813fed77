package hook

import (
	"context"
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/policy"
)

// aliasOf returns Claude Code's name for a tool if the matcher spells that name out, or "".
func (e entry) aliasOf(tool string) string {
	if !slices.Contains(toolEvents, e.event) {
		return ""
	}
	found := ""
	// The later name is the more exact: multi_edit is an Edit, and a MultiEdit.
	for _, alias := range policy.Aliases() {
		if alias.SameInput && slices.Contains(alias.Tools, tool) && strings.Contains(e.written, alias.Name) && e.matcher.MatchString(alias.Name) {
			found = alias.Name
		}
	}
	return found
}

// under returns the hook as one that was written for Claude Code needs to be called. It would
// let everything through if it did not find the tool's name, or file_path, as it knows them.
func (h Hook) under(alias string) Hook {
	run := h.run
	h.run = func(ctx context.Context, in agent.HookInput) (agent.HookOutput, error) {
		in.Tool = alias
		if !slices.Contains([]string{"Read", "Write", "Edit", "MultiEdit"}, alias) {
			return run(ctx, in)
		}
		in.Arguments = renameArgument(in.Arguments, "path", "file_path", in.Dir)
		out, err := run(ctx, in)
		out.UpdatedInput = renameArgument(out.UpdatedInput, "file_path", "path", "")
		return out, err
	}
	return h
}

// renameArgument renames an argument that holds a path, and joins a relative one to dir. It
// returns arguments that lack it as they are.
func renameArgument(arguments json.RawMessage, from, to, dir string) json.RawMessage {
	var fields map[string]json.RawMessage
	var file string
	if json.Unmarshal(arguments, &fields) != nil || json.Unmarshal(fields[from], &file) != nil {
		return arguments
	}
	if path.IsAbs(file) {
		dir = ""
	}
	delete(fields, from)
	fields[to], _ = json.Marshal(path.Join(dir, file))
	renamed, _ := json.Marshal(fields) // they came from JSON
	return renamed
}
