package schema

import (
	"cmp"
	"slices"
	"strings"
)

// shape is what is left of a schema once references, allOf and lists of types are worked out: a
// choice between forms. With no forms, nothing matches it.
type shape struct {
	description string
	fallback    *value // "default"
	examples    *value
	forms       []form
}

// form is a schema of one type.
type form struct {
	kind        kind
	description string
	enum        []*value
	// limits are keywords such as "minimum", for whatever type.
	limits []member

	// listsProperties tells an object that lists no properties from one that leaves them open.
	listsProperties bool
	properties      []property
	required        []string
	// others is the shape of the properties that are not listed. Nil means that nothing is said.
	others *shape
	items  *shape
}

type property struct {
	name  string
	shape shape
}

func anything() shape { return shape{forms: []form{{}}} }

// budget stops work that references or choices multiply. Once it is spent, results are useless.
type budget struct{ left int }

func (b *budget) spend(amount int) bool {
	b.left -= amount
	return !b.spent()
}

func (b *budget) spent() bool { return b.left < 0 }

// both returns the shape of values that match a and b. Where both set a limit, a's is kept.
func both(work *budget, a, b shape) shape {
	merged := shape{
		description: cmp.Or(a.description, b.description),
		fallback:    cmp.Or(a.fallback, b.fallback),
		examples:    cmp.Or(a.examples, b.examples),
	}
	for _, x := range a.forms {
		for _, y := range b.forms {
			if !work.spend(x.size() + y.size()) {
				return merged
			}
			if f, possible := bothForms(work, x, y); possible {
				merged.forms = append(merged.forms, f)
			}
		}
	}
	return merged
}

// size stands for the time and the memory that it takes to combine a form with another.
func (f form) size() int {
	bytes := len(f.description)
	for _, v := range f.enum {
		bytes += v.bytes
	}
	for _, name := range f.required {
		bytes += len(name)
	}
	for _, p := range f.properties {
		bytes += len(p.name)
	}
	return 4 + len(f.enum) + len(f.limits) + len(f.properties) + len(f.required) + bytes/16
}

func bothForms(work *budget, a, b form) (merged form, possible bool) {
	k, possible := commonKind(a.kind, b.kind)
	if !possible {
		return form{}, false
	}
	merged = form{
		kind:            k,
		description:     sentences(a.description, b.description),
		enum:            commonValues(k, a.enum, b.enum),
		limits:          slices.Concat(b.limits, a.limits),
		listsProperties: a.listsProperties || b.listsProperties,
		required:        distinct(slices.Concat(a.required, b.required)),
		others:          bothIfSaid(work, a.others, b.others),
		items:           bothIfSaid(work, a.items, b.items),
	}
	merged.properties = mergeProperties(slices.Concat(a.properties, b.properties), func(x, y shape) shape {
		return both(work, x, y)
	})
	hasEnum := len(a.enum)+len(b.enum) > 0
	return merged, !hasEnum || len(merged.enum) > 0
}

func bothIfSaid(work *budget, a, b *shape) *shape {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	return new(both(work, *a, *b))
}

func commonKind(a, b kind) (common kind, exists bool) {
	switch {
	case a == kindAny, a == kindNumber && b == kindInteger:
		return b, true
	case b == kindAny, b == kindNumber && a == kindInteger:
		return a, true
	}
	return a, a == b
}

// commonValues returns the values of kind k that two enums share. An empty one has all values.
func commonValues(k kind, a, b []*value) []*value {
	if len(a) == 0 {
		a = b
	}
	inB := map[string]bool{}
	for _, v := range b {
		inB[v.String()] = true
	}
	return slices.DeleteFunc(slices.Clone(a), func(v *value) bool {
		_, fits := commonKind(k, kindOf(v))
		return !fits || len(b) > 0 && !inB[v.String()]
	})
}

func kindOf(v *value) kind {
	if v.is(kindNumber) && !strings.ContainsAny(v.text, ".eE") {
		return kindInteger
	}
	return v.kind
}

// mergeProperties joins the properties that have one name, at the place of the first.
func mergeProperties(properties []property, join func(a, b shape) shape) []property {
	var merged []property
	places := map[string]int{}
	for _, p := range properties {
		if i, seen := places[p.name]; seen {
			merged[i].shape = join(merged[i].shape, p.shape)
			continue
		}
		places[p.name] = len(merged)
		merged = append(merged, p)
	}
	return merged
}

// either returns the shape of values that match one of the options. Each keeps its description.
func either(work *budget, options ...shape) shape {
	var choice shape
	for _, option := range options {
		for _, f := range option.forms {
			if !work.spend(4 + (len(option.description)+len(f.description))/16) {
				return choice
			}
			if f.kind != kindNull || len(option.forms) == 1 {
				f.description = sentences(option.description, f.description)
			}
			choice.forms = append(choice.forms, f)
		}
	}
	return choice
}

// impliedKind is the form's type, or else the one that its keywords are about.
func (f form) impliedKind() kind {
	switch {
	case f.kind != kindAny:
		return f.kind
	case f.listsProperties, len(f.required) > 0, f.others != nil:
		return kindObject
	case f.items != nil:
		return kindArray
	}
	return kindAny
}

// sentences joins the texts that are not empty.
func sentences(texts ...string) string {
	said := slices.DeleteFunc(distinct(texts), func(text string) bool { return text == "" })
	return strings.Join(said, "\n")
}
