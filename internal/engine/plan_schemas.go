package engine

import (
	"fmt"
	"slices"

	"github.com/reckon/reckon/internal/parse/schema"
	"github.com/reckon/reckon/internal/tools"
)

// withUsableSchemas leaves out, with a warning, each tool whose schema is over the limits. The
// model could not be told its parameters, and its calls could not be checked.
func (p *plan) withUsableSchemas(listed []tools.Tool) []tools.Tool {
	return slices.DeleteFunc(listed, func(tool tools.Tool) bool {
		err := schema.CheckLimits(tool.Schema)
		if err != nil {
			p.Warnings = append(p.Warnings, fmt.Sprintf("the tool %s is left out, because its schema cannot be used: %v", tool.Name, err))
		}
		return err != nil
	})
}
