package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
)

const maxExternalTools = 128

var externalName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// ExternalTool is a tool that the request's sender runs. A call to it is pending, with the kind
// [PendingTool], until a [Completion] gives its result.
type ExternalTool struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	// Schema is the JSON Schema of the arguments. Empty means any object.
	Schema json.RawMessage `json:"schema,omitempty"`
	// Timeout limits the wait for a result. Zero means 24 hours.
	Timeout Duration `json:"timeout,omitempty"`
	// Class is "effect" if empty. A read that gets no result fails, and is never in doubt.
	Class Class `json:"class,omitempty"`
}

// Completion gives a call that waits for its tool a result. It is the payload of the signal "complete".
type Completion struct {
	// ID is that of the [Pending], which is the [Call.Key]. It may be empty where only one call waits,
	// unless an earlier call of the run has had the same result.
	ID     string `json:"id"`
	Result string `json:"result"`
	// Failed says that the work has definitely failed, though perhaps after changing something.
	Failed bool   `json:"failed,omitempty"`
	By     string `json:"by,omitempty"`
}

func (set ToolSet) checkExternal() error {
	if len(set.External) > maxExternalTools {
		return fmt.Errorf("tools.external has %d entries, over the limit of %d", len(set.External), maxExternalTools)
	}
	if len(set.External) > 0 && set.Profile == ProfileReasoning {
		return errors.New(`tools.external declares tools, but profile "reasoning" has none`)
	}
	named := map[string]bool{}
	for i, tool := range set.External {
		switch {
		case !externalName.MatchString(tool.Name):
			return fmt.Errorf("tools.external[%d].name must be 1 to 64 letters, digits, _ or -", i)
		case named[tool.Name]:
			return fmt.Errorf("tools.external declares %s twice", tool.Name)
		case tool.Timeout < 0:
			return fmt.Errorf("tools.external[%d].timeout is negative", i)
		case !slices.Contains([]Class{"", ClassEffect, ClassIdempotent, ClassRead}, tool.Class):
			return fmt.Errorf("tools.external[%d].class is %q; use effect, idempotent or read", i, tool.Class)
		}
		named[tool.Name] = true
	}
	return nil
}
