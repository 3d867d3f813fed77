package schema

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
)

// maxDetours limits the references and choices that lead from the root to one schema.
const maxDetours = 256

// reader turns a schema of any dialect into a shape. What it cannot read allows anything.
type reader struct {
	document
	work *budget
	// open holds the schemas that are being read, so that a reference back to one is noticed.
	open map[*value]bool
}

// read keeps depth levels of properties and items.
func (r reader) read(node *value, depth int) shape {
	switch {
	case !r.work.spend(1):
		return anything()
	case node.isFalse():
		return shape{}
	case node.is(kindString) && len(node.text) < 16:
		// Some servers write "string" for {"type": "string"}.
		return shape{forms: []form{{kind: kindNames[strings.ToLower(node.text)]}}}
	case !node.is(kindObject), !r.work.spend(len(node.members) + ownBytes(node)/8), len(r.open) > maxDetours:
		return anything()
	case r.open[node]:
		return ofKinds(form{description: "It has the same form as the value of this kind that contains it."}, declaredKinds(node))
	}
	r.open[node] = true
	defer delete(r.open, node)

	s := r.readOwn(node, depth)
	if ref := reference(node); ref != "" {
		s = both(r.work, s, r.read(r.resolve(node, ref), depth))
	}
	for _, part := range node.get("allOf").asItems() {
		s = both(r.work, s, r.read(part, depth))
	}
	for _, name := range []string{"anyOf", "oneOf"} {
		if options := node.get(name).asItems(); len(options) > 0 {
			s = both(r.work, s, r.readChoice(options, depth))
		}
	}
	return s
}

func (r reader) readChoice(options []*value, depth int) shape {
	var shapes []shape
	for _, option := range options {
		s := r.read(option, depth)
		s.description = cmp.Or(s.description, option.get("title").asString())
		shapes = append(shapes, s)
	}
	return either(r.work, shapes...)
}

// readOwn reads the keywords that do not combine the schema with others.
func (r reader) readOwn(node *value, depth int) shape {
	var f form
	for _, l := range limits {
		if bound := keyword(node, l.name); l.takes(bound) {
			f.limits = append(f.limits, member{l.name, bound})
		}
	}
	if depth > 0 {
		r.readProperties(&f, node, depth)
		r.readItems(&f, node, depth)
	}
	s := ofKinds(f, declaredKinds(node))
	s.description = node.get("description").asString()
	s.fallback = node.get("default")
	if examples := node.get("examples"); examples.is(kindArray) {
		s.examples = examples
	}
	values := node.get("enum").asItems()
	if constant := node.get("const"); constant != nil {
		values = []*value{constant}
	}
	if len(values) == 0 {
		return s
	}
	return both(r.work, s, ofValues(values))
}

func ofKinds(f form, kinds []kind) shape {
	if len(kinds) == 0 {
		return shape{forms: []form{f}}
	}
	var s shape
	for _, k := range kinds {
		f.kind = k
		s.forms = append(s.forms, f)
	}
	return s
}

// ofValues has a form for each type among the values of an enum.
func ofValues(values []*value) shape {
	var s shape
	for _, v := range values {
		i := slices.IndexFunc(s.forms, func(f form) bool { return f.enum[0].kind == v.kind })
		if i < 0 {
			s.forms = append(s.forms, form{kind: v.kind, enum: []*value{v}})
			continue
		}
		s.forms[i].enum = append(s.forms[i].enum, v)
	}
	return s
}

func (r reader) readProperties(f *form, node *value, depth int) {
	f.listsProperties = node.get("properties").is(kindObject)
	f.required = requiredNames(node)
	// Properties that apply only under a condition are offered as optional ones.
	for _, source := range []*value{node, node.get("then"), node.get("else")} {
		for _, m := range source.get("properties").asMembers() {
			s := r.read(m.value, depth-1)
			if !r.work.spend(len(m.name) / 16) {
				return
			}
			if title := m.value.get("title").asString(); letters(title) != letters(m.name) {
				s.description = cmp.Or(s.description, title)
			}
			f.listsProperties = true
			f.properties = append(f.properties, property{m.name, s})
		}
	}
	f.properties = mergeProperties(f.properties, func(first, _ shape) shape { return first })

	others := cmp.Or(node.get("additionalProperties"), node.get("unevaluatedProperties"))
	var options []shape
	for _, m := range node.get("patternProperties").asMembers() {
		s := r.read(m.value, depth-1)
		if !r.work.spend(len(s.description) / 16) {
			return
		}
		s.description = sentences(s.description, "For keys that match "+m.name)
		options = append(options, s)
	}
	if others != nil {
		options = append(options, r.read(others, depth-1))
	}
	f.others = r.anyOfThem(options)
}

// letters is how a generated title, such as "File Path", is known to repeat the name file_path.
func letters(text string) string {
	return strings.Map(func(c rune) rune {
		if !unicode.IsLetter(c) {
			return -1
		}
		return unicode.ToLower(c)
	}, text)
}

// readItems turns a tuple, which providers refuse, into a list of any of its members.
func (r reader) readItems(f *form, node *value, depth int) {
	first, rest := itemSchemas(node)
	var options []shape
	var order []string
	for _, item := range first {
		s := r.read(item, depth-1)
		options = append(options, s)
		name := "any value"
		if len(s.forms) == 1 {
			name = cmp.Or(string(s.forms[0].impliedKind()), name)
		}
		order = append(order, name)
	}
	if len(order) > 0 {
		f.description = "The items are, in order: " + strings.Join(order, ", ") + "."
	}
	if rest != nil {
		options = append(options, r.read(rest, depth-1))
	}
	f.items = r.anyOfThem(options)
}

// anyOfThem is nil where there are no options.
func (r reader) anyOfThem(options []shape) *shape {
	switch len(options) {
	case 0:
		return nil
	case 1:
		return &options[0]
	}
	return new(either(r.work, options...))
}
