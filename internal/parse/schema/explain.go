package schema

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	failed "github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/reckon/reckon/internal/text"
)

// An error is read by a model that may be small, and stays in its context.
const (
	maxProblems   = 4
	maxShownBytes = 80
	maxListBytes  = 240
)

// problem is one thing to fix.
type problem struct {
	path []string
	// wanted lists the types or values that the value is none of. Otherwise advice is set.
	wanted []string
	advice string
	// byValue means that wanted holds values.
	byValue bool
}

// explainer words the library's tree of failures for a model.
type explainer struct {
	schema document
	data   document
	work   *meter
}

func (e explainer) explain(failure *jsonschema.ValidationError) error {
	problems := e.problems(failure)
	var lines []string
	for _, p := range problems {
		lines = append(lines, e.word(p))
	}
	// The library visits properties in no fixed order, and the same call must get the same words.
	slices.Sort(lines)
	lines = slices.Compact(lines)
	if more := len(lines) - maxProblems; more > 0 {
		lines = append(lines[:maxProblems], fmt.Sprintf("and %d more", more))
	}
	return errors.New(strings.Join(lines, "; "))
}

func (e explainer) word(p problem) string {
	e.work.step(1)
	if len(p.wanted) == 0 {
		return showPath(p.path) + " " + p.advice
	}
	got := e.data.root
	for _, name := range p.path {
		got = cmp.Or(e.data.children[child{got, name}], got)
	}
	shown := got.kind.withArticle()
	if !got.is(kindObject) && !got.is(kindArray) {
		shown = text.Clip(got.String(), maxShownBytes)
	}
	return fmt.Sprintf("%s must be %s, not %s", showPath(p.path), showList(p.wanted, " or "), shown)
}

func (e explainer) problems(failure *jsonschema.ValidationError) []problem {
	e.work.step(1)
	path := failure.InstanceLocation
	var found []problem
	switch k := failure.ErrorKind.(type) {
	case *failed.Schema, *failed.Group, *failed.Reference, *failed.AllOf:
		for _, cause := range failure.Causes {
			found = append(found, e.problems(cause)...)
		}
	case *failed.AnyOf, *failed.OneOf:
		found = e.closestOption(failure)
	case *failed.Type:
		p := problem{path: path}
		for _, name := range k.Want {
			p.wanted = append(p.wanted, kind(name).withArticle())
		}
		found = append(found, p)
	case *failed.Enum:
		found = append(found, e.wantValues(path, k.Want...))
	case *failed.Const:
		found = append(found, e.wantValues(path, k.Want))
	case *failed.Required:
		found = forEach(path, k.Missing, "is required")
	case *failed.DependentRequired:
		found = forEach(path, k.Missing, "is required with "+showPath([]string{k.Prop}))
	case *failed.AdditionalProperties:
		found = forEach(path, k.Properties, "is not allowed"+e.allowed(failure.SchemaURL))
	case *failed.PropertyNames:
		// The library reuses the memory of this failure's location, so only the name can be trusted.
		found = forEach(nil, []string{k.Property}, "is not allowed as a name")
	default:
		found = append(found, problem{path: path, advice: advise(k)})
	}
	return found
}

func (e explainer) wantValues(path []string, values ...any) problem {
	p := problem{path: path, byValue: true, advice: "is not allowed"}
	for _, v := range listable(values) {
		encoded, _ := json.Marshal(v) // it came from JSON
		e.work.step(len(encoded) / 1024)
		p.wanted = append(p.wanted, string(encoded))
	}
	return p
}

func forEach(path, names []string, advice string) []problem {
	var found []problem
	for _, name := range names {
		found = append(found, problem{path: append(slices.Clip(path), name), advice: advice})
	}
	return found
}

// allowed names the properties of the subschema at an address.
func (e explainer) allowed(address string) string {
	_, pointer := locate(&url.URL{}, address)
	var names []string
	for _, m := range listable(e.schema.follow(e.schema.root, pointer).get("properties").asMembers()) {
		names = append(names, m.name)
	}
	if len(names) == 0 {
		return ""
	}
	return " (allowed: " + showList(names, ", ") + ")"
}

// closestOption explains a choice by the option that the value comes closest to. An option of
// another type, or with another constant in a property, is not the one that was meant.
func (e explainer) closestOption(failure *jsonschema.ValidationError) []problem {
	path := failure.InstanceLocation
	if len(failure.Causes) == 0 {
		return []problem{{path: path, advice: "fits several alternatives, and must fit exactly one"}}
	}
	var closest, mismatches []problem
	for _, option := range failure.Causes {
		found := e.problems(option)
		i := slices.IndexFunc(found, func(p problem) bool {
			return len(p.wanted) > 0 && len(p.path) == len(path) || p.byValue && len(p.wanted) == 1 && len(p.path) == len(path)+1
		})
		switch {
		case i >= 0:
			mismatches = append(mismatches, found[i])
		case closest == nil || len(found) < len(closest):
			closest = found
		}
	}
	if closest != nil {
		return closest
	}
	joined := slices.MaxFunc(mismatches, func(a, b problem) int { return len(a.path) - len(b.path) })
	joined.wanted = nil
	for _, p := range mismatches {
		if slices.Equal(p.path, joined.path) {
			joined.wanted = append(joined.wanted, p.wanted...)
		}
	}
	joined.wanted = distinct(joined.wanted)
	return []problem{joined}
}

func advise(failure jsonschema.ErrorKind) string {
	switch k := failure.(type) {
	case *failed.Minimum:
		return "must be at least " + showNumber(k.Want)
	case *failed.Maximum:
		return "must be at most " + showNumber(k.Want)
	case *failed.ExclusiveMinimum:
		return "must be more than " + showNumber(k.Want)
	case *failed.ExclusiveMaximum:
		return "must be less than " + showNumber(k.Want)
	case *failed.MultipleOf:
		return "must be a multiple of " + showNumber(k.Want)
	case *failed.MinLength:
		return fmt.Sprintf("must have at least %d characters, not %d", k.Want, k.Got)
	case *failed.MaxLength:
		return fmt.Sprintf("must have at most %d characters, not %d", k.Want, k.Got)
	case *failed.MinItems:
		return fmt.Sprintf("must have at least %d items, not %d", k.Want, k.Got)
	case *failed.MaxItems:
		return fmt.Sprintf("must have at most %d items, not %d", k.Want, k.Got)
	case *failed.MinProperties:
		return fmt.Sprintf("must have at least %d properties, not %d", k.Want, k.Got)
	case *failed.MaxProperties:
		return fmt.Sprintf("must have at most %d properties, not %d", k.Want, k.Got)
	case *failed.Pattern:
		return "must match the pattern " + text.Clip(k.Want, maxListBytes)
	case *failed.UniqueItems:
		return fmt.Sprintf("must not repeat an item, and items %d and %d are equal", k.Duplicates[0], k.Duplicates[1])
	case *failed.Contains, *failed.MinContains:
		return `has too few items that match its "contains"`
	case *failed.MaxContains:
		return `has too many items that match its "contains"`
	case *failed.FalseSchema:
		return "is not allowed"
	case *failed.Not:
		return `matches what the schema forbids with "not"`
	}
	return "does not match the schema"
}

func showNumber(number *big.Rat) string {
	digits, _ := number.FloatPrec()
	return text.Clip(number.FloatString(digits), maxShownBytes)
}

// listable drops the items that [showList] is sure to cut off.
func listable[T any](items []T) []T { return items[:min(len(items), maxListBytes/2)] }

func showList(items []string, separator string) string {
	return text.Clip(strings.Join(items, separator), maxListBytes)
}

// showPath writes a place in a value as code would: "edits[0].path".
func showPath(path []string) string {
	if len(path) == 0 {
		return "the value"
	}
	var shown strings.Builder
	for i, name := range path {
		name = text.Head(name, 2*maxShownBytes)
		_, err := strconv.ParseUint(name, 10, 32)
		switch {
		case err == nil:
			shown.WriteString("[" + name + "]")
		case i > 0:
			shown.WriteString("." + name)
		default:
			shown.WriteString(name)
		}
	}
	return strconv.Quote(text.Clip(shown.String(), maxShownBytes))
}
