package schema

import (
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// Mend repairs the slips that models make in arguments, at any depth, where the schema leaves
// only one meaning:
//
//   - Null is dropped where a property is optional and cannot be null.
//   - A string that holds JSON is replaced by that JSON, where it is not allowed as a string.
//   - 2.0 and 1e3 become 2 and 1000 where only an integer is allowed. JSON Schema takes them as
//     they are, but Go's decoder and permission rules do not.
//   - A key that comes twice with the same value is kept once.
//
// It returns data itself if there is nothing to repair, or if the result would still fail
// [Validator.Check]. Keys keep their order, and numbers their digits.
func (v *Validator) Mend(data []byte) []byte {
	parsed, err := parse(data)
	if err != nil {
		return data
	}
	m := &mender{work: &v.meter}
	var mended *value
	v.mutex.Lock()
	err = m.work.run(len(data), func() error {
		mended = m.mend(parsed, m.readings(reading{v.compiled}), 0)
		return nil
	})
	v.mutex.Unlock()
	if err != nil || !m.changed {
		return data
	}
	encoded := []byte(mended.String())
	if v.Check(encoded) != nil {
		return data
	}
	return encoded
}

// mender changes a value only if no reading of its schema allows it as it is. A reading may
// allow more than the schema does, and never less, so what is valid is left alone.
type mender struct {
	work    *meter
	changed bool
}

// mend returns v, which it may change in place, or what replaces it.
func (m *mender) mend(v *value, readings []reading, depth int) *value {
	m.work.step(1)
	if depth > maxNesting {
		return v
	}
	if v.is(kindString) && len(m.allowing(readings, v)) == 0 {
		inside, err := parse([]byte(v.text))
		if err == nil && !inside.is(kindString) {
			m.changed = true
			v = inside
		}
	}
	readings = m.allowing(readings, v)
	switch v.kind {
	case kindNumber:
		digits, whole := wholeNumber(v)
		if whole && digits != v.text && !slices.ContainsFunc(readings, reading.allowsFractions) {
			m.changed = true
			v.text = digits
		}
	case kindArray:
		for i, item := range v.items {
			inner := m.inside(readings, func(s *jsonschema.Schema) []*jsonschema.Schema { return schemasOfItem(s, i) })
			v.items[i] = m.mend(item, inner, depth+1)
		}
	case kindObject:
		m.mendMembers(v, readings, depth)
	}
	return v
}

func (m *mender) mendMembers(object *value, readings []reading, depth int) {
	possible := slices.DeleteFunc(slices.Clone(readings), func(r reading) bool { return m.rulesOut(r, object) })
	var kept []member
	first := map[string]*value{}
	for _, given := range object.members {
		inner := m.ofProperty(possible, given.name)
		content := m.mend(given.value, inner, depth+1)
		earlier := first[given.name]
		repeated := earlier != nil && earlier.String() == content.String()
		// If it is required after all, the result fails the check and is not used. In a map, null
		// may be meant to delete the key, so only a listed property is left out.
		leftOut := content.is(kindNull) && len(m.allowing(inner, content)) == 0 && lists(readings, given.name)
		if repeated || leftOut {
			m.changed = true
			continue
		}
		first[given.name] = content
		kept = append(kept, member{given.name, content})
	}
	object.members = kept
}

// rulesOut reports whether no mending could make an object fit a reading: it lacks a required
// property, or has a word, such as the name of an operation, that belongs to another reading.
func (m *mender) rulesOut(r reading, object *value) bool {
	for _, s := range r {
		for _, name := range s.Required {
			m.work.tick()
			if object.get(name) == nil {
				return true
			}
		}
	}
	return slices.ContainsFunc(object.members, func(given member) bool {
		if given.value.is(kindNull) {
			return false
		}
		inner := m.ofProperty([]reading{r}, given.name)
		if len(m.allowing(inner, given.value)) > 0 {
			return false
		}
		inside, err := parse([]byte(given.value.asString()))
		return err != nil || !inside.is(kindNull) && len(m.allowing(inner, inside)) == 0
	})
}

func (m *mender) ofProperty(readings []reading, name string) []reading {
	return m.inside(readings, func(s *jsonschema.Schema) []*jsonschema.Schema { return schemasOfProperty(s, name) })
}
