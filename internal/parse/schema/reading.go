package schema

import (
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// reading is one way to satisfy a schema: the subschemas that apply once an option is taken from
// each choice. Only their own keywords count. An empty reading allows anything.
type reading []*jsonschema.Schema

// inside returns the readings of one property or item, given those of what contains it.
func (m *mender) inside(readings []reading, pick func(*jsonschema.Schema) []*jsonschema.Schema) []reading {
	var found []reading
	for _, outer := range readings {
		m.work.tick()
		var picked reading
		for _, s := range outer {
			picked = append(picked, pick(s)...)
		}
		found = append(found, m.readings(picked)...)
	}
	return found
}

// readings returns each way to satisfy all of the schemas.
func (m *mender) readings(schemas reading) []reading {
	found := []reading{nil}
	for _, s := range schemas {
		found = m.extend(found, s)
	}
	return found
}

// extend adds a schema to each reading, which it splits where the schema offers a choice.
func (m *mender) extend(readings []reading, s *jsonschema.Schema) []reading {
	var extended []reading
	for _, r := range readings {
		m.work.step(1 + len(r)/16)
		if slices.Contains(r, s) {
			extended = append(extended, r)
			continue
		}
		ways := []reading{append(slices.Clip(r), s)}
		if s.Ref != nil {
			ways = m.extend(ways, s.Ref)
		}
		for _, part := range s.AllOf {
			ways = m.extend(ways, part)
		}
		ways = m.choose(ways, s.AnyOf)
		ways = m.choose(ways, s.OneOf)
		extended = append(extended, ways...)
	}
	return extended
}

func (m *mender) choose(readings []reading, options []*jsonschema.Schema) []reading {
	if len(options) == 0 {
		return readings
	}
	var chosen []reading
	for _, option := range options {
		chosen = append(chosen, m.extend(readings, option)...)
	}
	return chosen
}

// allowing returns the readings that allow v's type, and its text if it is a string.
func (m *mender) allowing(readings []reading, v *value) []reading {
	k := v.kind
	if _, whole := wholeNumber(v); whole {
		k = kindInteger
	}
	return slices.DeleteFunc(slices.Clone(readings), func(r reading) bool {
		m.work.tick()
		return slices.ContainsFunc(r, func(s *jsonschema.Schema) bool { return !allowsKind(s, k) || !allowsConstant(s, v) })
	})
}

// lists reports whether any of the readings has a property of that name.
func lists(readings []reading, name string) bool {
	return slices.ContainsFunc(readings, func(r reading) bool {
		return slices.ContainsFunc(r, func(s *jsonschema.Schema) bool { return s.Properties[name] != nil })
	})
}

func (r reading) allowsFractions() bool {
	return !slices.ContainsFunc(r, func(s *jsonschema.Schema) bool { return !allowsKind(s, kindNumber) })
}

func allowsKind(s *jsonschema.Schema, k kind) bool {
	if s.Bool != nil {
		return *s.Bool
	}
	if s.Types == nil {
		return true
	}
	names := s.Types.ToStrings()
	return slices.Contains(names, string(k)) || k == kindInteger && slices.Contains(names, string(kindNumber))
}

// allowsConstant holds a string, a boolean or null to "enum" and "const".
func allowsConstant(s *jsonschema.Schema, v *value) bool {
	if v.is(kindNumber) || v.is(kindArray) || v.is(kindObject) {
		return true
	}
	if s.Const != nil && *s.Const != v.plain() {
		return false
	}
	return s.Enum == nil || slices.Contains(s.Enum.Values, v.plain())
}
