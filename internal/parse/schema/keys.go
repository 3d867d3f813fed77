package schema

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// checkKeys refuses keys that two readers could take differently, in v and below it. Go's decoder
// ignores case, for one, and permission rules do not. schemas are those that may apply to v.
func checkKeys(work *meter, v *value, path []string, schemas []*jsonschema.Schema) error {
	if len(v.items)+len(v.members) == 0 {
		return nil
	}
	schemas = withParts(schemas)
	work.step(1)
	for i, item := range v.items {
		if len(item.items)+len(item.members) == 0 {
			continue
		}
		var inner []*jsonschema.Schema
		for _, s := range schemas {
			inner = append(inner, schemasOfItem(s, i)...)
		}
		if err := checkKeys(work, item, append(path, strconv.Itoa(i)), inner); err != nil {
			return err
		}
	}
	seen := map[string]bool{}
	for _, m := range v.members {
		work.step(1)
		here := append(slices.Clip(path), m.name)
		if seen[m.name] {
			return fmt.Errorf("%s is given twice; give it once", showPath(here))
		}
		seen[m.name] = true
		if declared := otherSpelling(m.name, schemas); declared != "" {
			return fmt.Errorf("%s must be spelled %q", showPath(here), declared)
		}
		var inner []*jsonschema.Schema
		for _, s := range schemas {
			inner = append(inner, schemasOfProperty(s, m.name)...)
		}
		if err := checkKeys(work, m.value, here, inner); err != nil {
			return err
		}
	}
	return nil
}

// otherSpelling returns the declared name that an undeclared one equals but for case, or "".
func otherSpelling(name string, schemas []*jsonschema.Schema) string {
	var matches []string
	for _, s := range schemas {
		if s.Properties[name] != nil || slices.Contains(s.Required, name) {
			return ""
		}
		for _, declared := range slices.AppendSeq(slices.Clone(s.Required), maps.Keys(s.Properties)) {
			if strings.EqualFold(name, declared) {
				matches = append(matches, declared)
			}
		}
	}
	if len(matches) == 0 {
		return ""
	}
	return slices.Min(matches)
}

// withParts adds the schemas that these refer to or are combined from.
func withParts(schemas []*jsonschema.Schema) []*jsonschema.Schema {
	var all []*jsonschema.Schema
	seen := map[*jsonschema.Schema]bool{nil: true}
	queue := slices.Clone(schemas)
	for i := 0; i < len(queue); i++ {
		s := queue[i]
		if seen[s] {
			continue
		}
		seen[s] = true
		all = append(all, s)
		queue = append(queue, s.Ref, s.If, s.Then, s.Else)
		queue = append(queue, slices.Concat(s.AllOf, s.AnyOf, s.OneOf)...)
		queue = slices.AppendSeq(queue, maps.Values(s.DependentSchemas))
	}
	return all
}

// forbidden stands for "additionalProperties": false, which the library does not hold as a schema.
var forbidden = &jsonschema.Schema{Bool: new(false)}

// schemasOfProperty returns the schemas that s itself gives to a property.
func schemasOfProperty(s *jsonschema.Schema, name string) []*jsonschema.Schema {
	var found []*jsonschema.Schema
	if listed := s.Properties[name]; listed != nil {
		found = append(found, listed)
	}
	for pattern, matched := range s.PatternProperties {
		if pattern.MatchString(name) {
			found = append(found, matched)
		}
	}
	if len(found) > 0 {
		return found
	}
	if others, isSchema := s.AdditionalProperties.(*jsonschema.Schema); isSchema {
		return []*jsonschema.Schema{others}
	}
	if s.AdditionalProperties == false {
		return []*jsonschema.Schema{forbidden}
	}
	return nil
}

// schemasOfItem returns the schema that s itself gives to an item, if there is one.
func schemasOfItem(s *jsonschema.Schema, index int) []*jsonschema.Schema {
	switch {
	case index < len(s.PrefixItems):
		return []*jsonschema.Schema{s.PrefixItems[index]}
	case s.Items2020 != nil:
		return []*jsonschema.Schema{s.Items2020}
	}
	return nil
}
