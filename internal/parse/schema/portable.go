package schema

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/reckon/reckon/internal/parse/plainjson"
)

const noParameters = `{"type":"object","properties":{}}`

// portableDepth is how many levels of properties and items are kept. If the result does not fit,
// the largest of lesserDepths that does is taken, so that a schema whose references multiply is
// cut evenly.
const portableDepth = 16

var lesserDepths = []int{1, 2, 3, 4, 6, 8}

// Portable rewrites a tool's schema into one that strict providers accept. It is for sending to
// models only: it may allow more or less than the original, which alone decides what is valid.
//
// The result is an object with properties, in the order in which they were written. It has no
// references, lists of types, tuples, oneOf or allOf, and no anyOf at its root. Every object in
// it has properties, and every array has items. What providers refuse as a keyword, such as a
// pattern, is said in the description.
//
// The same input gives the same bytes, and a result is its own portable form. What is not a
// schema, or is over the limits of [Compile], gives an object without properties.
func Portable(schema json.RawMessage) json.RawMessage {
	root, err := parseSchema(schema)
	if err != nil {
		return json.RawMessage(noParameters)
	}
	dropNULs(root)
	source := newDocument(root)
	room := min(4*len(schema)+32<<10, MaxBytes)
	if whole := portableForm(source, portableDepth, room); whole != nil {
		return whole
	}
	// The depths rise, so that only one more try can use up its budget.
	best := json.RawMessage(noParameters)
	for _, depth := range lesserDepths {
		deeper := portableForm(source, depth, room)
		if deeper == nil {
			break
		}
		best = deeper
	}
	return best
}

// portableForm returns nil if the result does not fit in room bytes, or is too much work.
func portableForm(source document, depth, room int) json.RawMessage {
	r := reader{document: source, work: &budget{left: 4 * room}, open: map[*value]bool{}}
	s := r.read(source.root, depth)
	if r.work.spent() {
		return nil
	}
	w := writer{room: &budget{left: room}}
	text := w.writeRoot(s).String()
	if w.room.spent() || len(text) > room {
		return nil
	}
	return json.RawMessage(text)
}

func parseSchema(schema json.RawMessage) (*value, error) {
	if plainjson.Size(schema) > MaxBytes {
		return nil, errTooLarge
	}
	return parse(schema)
}

// dropNULs removes the one character that providers refuse in any text.
func dropNULs(v *value) {
	v.text = strings.ReplaceAll(v.text, "\x00", "")
	for _, item := range v.items {
		dropNULs(item)
	}
	for i, m := range v.members {
		v.members[i].name = strings.ReplaceAll(m.name, "\x00", "")
		dropNULs(m.value)
	}
}

// parameterName is what Anthropic demands of the properties at the root.
var parameterName = regexp.MustCompile(`^[a-zA-Z0-9_.-]{1,64}$`)

func (w writer) writeRoot(s shape) *value {
	root := w.oneObject(s.forms)
	root.kind = kindObject
	root.enum = nil
	root.listsProperties = true

	// A parameter that cannot be listed under its name is described in words.
	all := root.allProperties()
	root.properties = nil
	notes := []string{root.description}
	unlisted := map[string]bool{}
	for _, p := range all {
		if parameterName.MatchString(p.name) || len(p.shape.forms) == 0 {
			root.properties = append(root.properties, p)
			continue
		}
		notes = append(notes, "It also takes the property "+newString(p.name).String()+": "+w.write(p.shape).String())
		unlisted[p.name] = true
		root.others = new(anything())
	}
	var required []string
	for _, name := range root.required {
		if unlisted[name] {
			notes = append(notes, newString(name).String()+" is required.")
		} else {
			required = append(required, name)
		}
	}
	root.required = required
	root.description = sentences(notes...)
	return w.write(shape{description: s.description, forms: []form{root}})
}

// oneObject joins a choice of objects, which providers refuse at the root. It has the properties
// of all of them, and requires those that each of them does.
func (w writer) oneObject(forms []form) form {
	objects := slices.DeleteFunc(slices.Clone(forms), func(f form) bool {
		return f.impliedKind() != kindObject && f.impliedKind() != kindAny
	})
	if len(objects) == 0 {
		return form{}
	}
	if len(objects) == 1 {
		return objects[0]
	}
	var joined form
	var notes, choices []string
	timesRequired := map[string]int{}
	closed := true
	for _, f := range objects {
		if !w.room.spend(f.requirementsCost()) {
			return form{}
		}
		notes = append(notes, f.description)
		choices = append(choices, cmp.Or(f.requirements(), "nothing"))
		joined.properties = append(joined.properties, f.allProperties()...)
		closed = closed && f.others != nil && len(f.others.forms) == 0
		for _, name := range f.required {
			timesRequired[name]++
			if timesRequired[name] == len(objects) {
				joined.required = append(joined.required, name)
			}
		}
	}
	joined.properties = w.joinProperties(joined.properties)
	if closed {
		joined.others = &shape{}
	}
	choices = distinct(choices)
	if len(choices) > 1 {
		notes = append(notes, "It requires one of these: "+strings.Join(choices, "; or ")+".")
	}
	joined.description = sentences(notes...)
	return joined
}

// joinProperties gives each name the forms of all the properties that have it.
func (w writer) joinProperties(properties []property) []property {
	forms := map[string][]form{}
	for _, p := range properties {
		if !w.room.spend(len(p.shape.forms)) {
			return nil
		}
		forms[p.name] = append(forms[p.name], p.shape.forms...)
	}
	joined := mergeProperties(properties, func(a, b shape) shape {
		a.description = cmp.Or(a.description, b.description)
		return a
	})
	for i, p := range joined {
		joined[i].shape.forms = forms[p.name]
	}
	return joined
}

// requirementsCost stands for the work of [form.requirements]. Repeats are dropped from the
// result, so it is well below the bytes written.
func (f form) requirementsCost() int {
	size := 0
	for _, p := range f.properties {
		if forms := p.shape.forms; len(forms) == 1 && len(forms[0].enum) == 1 {
			size += forms[0].enum[0].bytes
		}
	}
	for _, name := range f.required {
		size += len(name)
	}
	return size / 16
}

// requirements lists the required properties, with the value of those that can have only one.
func (f form) requirements() string {
	constants := map[string]string{}
	for _, p := range f.properties {
		if forms := p.shape.forms; len(forms) == 1 && len(forms[0].enum) == 1 {
			constants[p.name] = " = " + forms[0].enum[0].String()
		}
	}
	var names []string
	for _, name := range f.required {
		names = append(names, name+constants[name])
	}
	return strings.Join(names, ", ")
}
