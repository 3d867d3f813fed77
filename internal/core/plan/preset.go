package plan

import (
	"encoding/json"
	"slices"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/parse/plainjson"
)

// ApplyPreset reads a request, and lays it over the preset that it names. The preset's rules stay in force.
func ApplyPreset(raw json.RawMessage, presets map[string]agent.Request) (agent.Request, error) {
	request, err := agent.ParseRequest(raw)
	if err != nil || request.Agent == "" {
		return request, err
	}
	preset, known := presets[request.Agent]
	if !known {
		return request, Invalid("there is no agent %q; the worker has: %s", request.Agent, Choices(presets))
	}
	var merged agent.Request
	if err := json.Unmarshal(plainjson.Must(preset), &merged); err != nil {
		return request, Invalid("agent %q: %v", request.Agent, err)
	}
	// Decoding into a list of structs would blend the elements.
	if request.Checks != nil {
		merged.Checks = nil
	}
	if request.Attachments != nil {
		merged.Attachments = nil
	}
	if request.Tools.External != nil {
		merged.Tools.External = nil
	}
	if request.Roles != nil {
		merged.Roles = nil
	}
	if err := json.Unmarshal(plainjson.Must(request), &merged); err != nil {
		return request, Invalid("%v", err)
	}
	merged.Agent = ""
	merged.Tools.Ask = slices.Concat(preset.Tools.Ask, request.Tools.Ask)
	merged.Tools.Deny = slices.Concat(preset.Tools.Deny, request.Tools.Deny)
	return config.Validated(merged)
}
