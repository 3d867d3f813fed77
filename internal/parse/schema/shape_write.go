package schema

import (
	"slices"
	"strconv"
)

// limit is a keyword that narrows the values of one type.
type limit struct {
	name string
	// of is the type that it narrows, and given the type of its own value.
	of    kind
	given kind
}

// limits are in the order in which they are written.
var limits = []limit{
	{"format", kindString, kindString},
	{"pattern", kindString, kindString},
	{"minLength", kindString, kindInteger},
	{"maxLength", kindString, kindInteger},
	{"minimum", kindNumber, kindNumber},
	{"exclusiveMinimum", kindNumber, kindNumber},
	{"maximum", kindNumber, kindNumber},
	{"exclusiveMaximum", kindNumber, kindNumber},
	{"multipleOf", kindNumber, kindNumber},
	{"minItems", kindArray, kindInteger},
	{"maxItems", kindArray, kindInteger},
	{"uniqueItems", kindArray, kindBoolean},
	{"minProperties", kindObject, kindInteger},
	{"maxProperties", kindObject, kindInteger},
	{"dependentRequired", kindObject, kindObject},
}

// takes reports whether the keyword may have this value.
func (l limit) takes(v *value) bool {
	switch {
	case v == nil:
		return false
	case l.given == kindInteger:
		return kindOf(v) == kindInteger && v.text[0] != '-'
	case l.name == "multipleOf":
		step, _ := strconv.ParseFloat(v.text, 64)
		return v.is(kindNumber) && step > 0
	}
	return v.is(l.given)
}

// maxRepeats is the highest count that is sent as a keyword. A server that turns the schema into
// a grammar writes a rule for each repeat.
const maxRepeats = 1000

// portable reports whether providers take the keyword with this value. Each reads patterns with
// another engine, and llama.cpp refuses the whole request over one that has no anchors.
func (l limit) portable(v *value) bool {
	if l.given == kindInteger {
		count, err := strconv.Atoi(v.text)
		return err == nil && count <= maxRepeats
	}
	return l.name != "pattern" && l.name != "dependentRequired"
}

// writer turns a shape into a schema. Its budget counts bytes, roughly and never too many.
type writer struct{ room *budget }

func (w writer) write(s shape) *value {
	if w.room.spent() {
		return newObject()
	}
	forms := s.forms
	// Go's schemas allow null for every slice, where an empty list says the same.
	if others := withoutNull(forms); !slices.ContainsFunc(others, func(f form) bool { return f.impliedKind() != kindArray }) {
		forms = others
	}
	var options []*value
	seen := map[string]bool{}
	for _, f := range forms {
		option := w.writeForm(f)
		if text := option.String(); !seen[text] {
			seen[text] = true
			options = append(options, option)
		}
	}
	out := newObject()
	if len(options) == 1 {
		out = options[0]
	} else if len(options) > 1 {
		out.add("anyOf", newArray(options))
	}
	w.room.spend(len(s.description))
	describe(out, s.description)
	for _, m := range []member{{"default", s.fallback}, {"examples", s.examples}} {
		if m.value != nil && !m.value.is(kindNull) {
			w.room.spend(len(m.value.String()))
			out.add(m.name, m.value)
		}
	}
	return out
}

// withoutNull leaves null alone where it is the only form.
func withoutNull(forms []form) []form {
	others := slices.DeleteFunc(slices.Clone(forms), func(f form) bool { return f.kind == kindNull })
	if len(others) == 0 {
		return forms
	}
	return others
}

// describe puts text ahead of the schema's description, which it places after the type.
func describe(out *value, text string) {
	text = sentences(text, out.get("description").asString())
	if text == "" {
		return
	}
	out.remove("description")
	place := 0
	if out.get("type") != nil {
		place = 1
	}
	out.members = slices.Insert(out.members, place, member{"description", newString(text)})
}

func (w writer) writeForm(f form) *value {
	out := newObject()
	if !w.room.spend(len("{}") + len(f.description)) {
		return out
	}
	k := f.impliedKind()
	if k != kindAny {
		out.add("type", newString(string(k)))
	}
	// What cannot be sent as a keyword is said in words.
	notes := []string{f.description}
	if len(f.enum) > 0 && k != kindNull {
		enum := newArray(f.enum)
		w.room.spend(len(enum.String()))
		if k == kindString || k == kindNumber || k == kindInteger {
			out.add("enum", enum)
		} else {
			notes = append(notes, "enum: "+enum.String())
		}
	}
	bounds := &value{members: f.limits}
	for _, l := range limits {
		bound := bounds.get(l.name)
		if _, applies := commonKind(k, l.of); bound == nil || !applies {
			continue
		}
		w.room.spend(len(bound.String()))
		switch {
		case l.portable(bound):
			out.add(l.name, bound)
		case bound.is(kindString):
			notes = append(notes, l.name+": "+bound.text)
		default:
			notes = append(notes, l.name+": "+bound.String())
		}
	}
	switch {
	case k == kindObject:
		w.writeProperties(out, f)
	case k == kindArray && f.items != nil:
		out.add("items", w.write(*f.items))
	case k == kindArray:
		out.add("items", newObject())
	}
	describe(out, sentences(notes...))
	return out
}

func (w writer) writeProperties(out *value, f form) {
	isRequired := map[string]bool{}
	for _, name := range f.required {
		isRequired[name] = true
	}
	properties := newObject()
	listed := map[string]bool{}
	for _, p := range f.allProperties() {
		if len(p.shape.forms) == 0 {
			continue
		}
		// Where null is the default, leaving the property out says the same.
		if !isRequired[p.name] && p.shape.fallback.is(kindNull) {
			p.shape.forms = withoutNull(p.shape.forms)
		}
		w.room.spend(len(p.name))
		properties.add(p.name, w.write(p.shape))
		listed[p.name] = true
	}
	out.add("properties", properties)

	required := slices.DeleteFunc(slices.Clone(f.required), func(name string) bool { return !listed[name] })
	out.add("required", newStrings(required))
	out.add("additionalProperties", w.writeOthers(f))
}

// allProperties includes those that are required and not described.
func (f form) allProperties() []property {
	undescribed := anything()
	if f.others != nil {
		undescribed = *f.others
	}
	all := slices.Clone(f.properties)
	for _, name := range f.required {
		all = append(all, property{name, undescribed})
	}
	return mergeProperties(all, func(first, _ shape) shape { return first })
}

// writeOthers returns "additionalProperties", the one place where every provider takes a boolean.
func (w writer) writeOthers(f form) *value {
	switch {
	case f.others == nil && f.listsProperties:
		return nil
	case f.others == nil:
		// Given empty "properties" alone, a grammar would let the model write only {}.
		return newBoolean(true)
	case len(f.others.forms) == 0:
		return newBoolean(false)
	}
	others := w.write(*f.others)
	if len(others.members) == 0 {
		return newBoolean(true)
	}
	return others
}
