package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// maxFormBytes is the size of the largest form that an MCP server may ask a person to fill in.
const maxFormBytes = 64 << 10

// CheckLimits returns an error for a schema that is too large or too deep to be used at all, even
// by [CompileLenient] and [Portable]. It is much quicker than they are.
func CheckLimits(schema json.RawMessage) error {
	root, err := parseSchema(schema)
	if err != nil {
		return err
	}
	t := newTranslator(root)
	t.loose = true
	_, err = t.translate()
	return err
}

// CheckForm returns an error for a schema that a validator without limits must not be given.
// Without references, the work on a value is bounded by the size of the schema.
func CheckForm(schema json.RawMessage) error {
	if len(schema) > maxFormBytes {
		return fmt.Errorf("it is larger than %d KiB", maxFormBytes>>10)
	}
	root, err := parse(schema)
	if err != nil {
		return err
	}
	if hasReference(root) {
		return errors.New("it has a reference")
	}
	return CheckLimits(schema)
}

func hasReference(v *value) bool {
	inMember := func(m member) bool { return hasReference(m.value) }
	return reference(v) != "" || slices.ContainsFunc(v.items, hasReference) || slices.ContainsFunc(v.members, inMember)
}

// literalKeywords hold data and no subschemas, and are read in full at each use.
var literalKeywords = []string{
	"$ref", "$dynamicRef", "$recursiveRef", "type", "enum", "const", "required", "dependentRequired", "pattern", "title",
	"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf",
}

// ownBytes measures what it costs to read a schema, apart from its subschemas. References can
// have one schema read many times, so that this adds up to far more than the document's size.
func ownBytes(node *value) int {
	size := 0
	for _, m := range node.asMembers() {
		size += len(m.name)
		if slices.Contains(literalKeywords, m.name) {
			size += m.value.bytes
		}
		if m.name == "properties" || m.name == "patternProperties" || m.name == "dependencies" || m.name == "dependentSchemas" {
			size += namesBytes(m.value)
		}
	}
	return size
}

// namesBytes measures an object's keys, and the lists of names among its values.
func namesBytes(object *value) int {
	size := 0
	for _, m := range object.members {
		size += 1 + len(m.name)
		if m.value.is(kindArray) {
			size += m.value.bytes
		}
	}
	return size
}
