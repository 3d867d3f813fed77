package files

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
)

// checkNotebook refuses a change that would leave a notebook that Jupyter cannot open.
func (c *change) checkNotebook() error {
	if path.Ext(c.path) != notebookExtension {
		return nil
	}
	before := []byte(parse(decode(string(c.content))).body)
	next := []byte(parse(decode(c.next)).body)
	switch {
	case !json.Valid(next) && (json.Valid(before) || isHeading(string(next))):
		return fmt.Errorf("%s is a notebook, and would not be valid JSON; write it as JSON, or change its cells with edit_file", c.path)
	case hasNotebookFields(before) && !hasNotebookFields(next):
		return fmt.Errorf("%s would lack a field that Jupyter needs: nbformat, metadata and cells; each cell's cell_type, "+
			"metadata and source; a code cell's outputs and execution_count; or an output's output_type", c.path)
	}
	return nil
}

type object map[string]json.RawMessage

func (o object) has(names ...string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return o[name] == nil })
}

// each reports whether a field is a list of objects that all pass a test.
func (o object) each(name string, passes func(object) bool) bool {
	var items []object
	return json.Unmarshal(o[name], &items) == nil && !slices.ContainsFunc(items, func(item object) bool { return !passes(item) })
}

func hasNotebookFields(content []byte) bool {
	var file object
	return json.Unmarshal(content, &file) == nil && file.has("nbformat", "metadata") && file.each("cells", hasCellFields)
}

func hasCellFields(cell object) bool {
	if !cell.has("cell_type", "metadata", "source") {
		return false
	}
	if string(cell["cell_type"]) != `"code"` {
		return true
	}
	return cell.has("execution_count") && cell.each("outputs", func(output object) bool { return output.has("output_type") })
}
