package schema

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/reckon/reckon/internal/parse/regex"
	"github.com/reckon/reckon/internal/text"
)

// maxSubschemas keeps compilation, whose time grows with the square, under a second or so.
const maxSubschemas = 10_000

// maxTranslatedBytes limits what the library is given. A part that references lead to is there
// once more for each such part around it, and each subschema is held under the names that lead to it.
const maxTranslatedBytes = 8 << 20

var (
	errTooManyParts = fmt.Errorf("it has more than %d subschemas", maxSubschemas)
	errTooMuchText  = fmt.Errorf("it is larger than %d MiB with each subschema counted under its whole path", maxTranslatedBytes>>20)
)

// translator rewrites a schema of any dialect as draft 2020-12, with only the keywords that
// validate. It goes by the form of each keyword and not by "$schema", since servers often mix
// dialects or name the wrong one. Every reference in the result leads into its own "$defs".
type translator struct {
	document
	// refStandsAlone is set for drafts before 2019-09, which ignore what is beside a "$ref".
	refStandsAlone bool
	// loose leaves out the keywords by which a subschema that allows more makes the whole allow
	// less, such as "not". Without them, to skip a flawed keyword never refuses a good value.
	loose bool

	targets []*value
	places  map[*value]int
	count   int
	bytes   int
	// pathBytes measures the names that lead to the subschema being translated.
	pathBytes   int
	patterns    map[string]*regex.Regexp
	patternSize int
	// flaw is about the first keyword that had to be skipped.
	flaw error
}

var olderDraft = regexp.MustCompile(`draft-0[3-7]`)

func newTranslator(root *value) *translator {
	return &translator{
		document:       newDocument(root),
		refStandsAlone: olderDraft.MatchString(root.get("$schema").asString()),
		places:         map[*value]int{},
		patterns:       map[string]*regex.Regexp{},
	}
}

func (t *translator) translate() (*value, error) {
	out := newObject()
	out.add("$ref", t.referTo(t.root))
	definitions := newObject()
	// Translating one target may add others.
	for i := 0; i < len(t.targets); i++ {
		definitions.add(strconv.Itoa(i), t.schema(t.targets[i]))
	}
	out.add("$defs", definitions)
	if err := t.excess(); err != nil {
		return nil, err
	}
	return out, nil
}

// excess names the limit that the schema has gone over, if any.
func (t *translator) excess() error {
	switch {
	case t.count > maxSubschemas:
		return errTooManyParts
	case t.bytes > maxTranslatedBytes:
		return errTooMuchText
	case t.patternSize > maxPatternSize:
		return errPatternsTooLarge
	}
	return nil
}

// named translates the subschema of a property.
func (t *translator) named(m member) *value {
	t.pathBytes += len(m.name)
	defer func() { t.pathBytes -= len(m.name) }()
	return t.schema(m.value)
}

func (t *translator) referTo(target *value) *value {
	place, known := t.places[target]
	if !known {
		place = len(t.targets)
		t.places[target] = place
		t.targets = append(t.targets, target)
	}
	return newString("#/$defs/" + strconv.Itoa(place))
}

func (t *translator) skip(name string, content *value, problem string) {
	if t.flaw == nil {
		t.flaw = fmt.Errorf("%s %s %s", name, text.Clip(content.String(), maxShownBytes), problem)
	}
}

// given returns a keyword's value if it has the kind. Null counts as absent.
func (t *translator) given(node *value, name string, k kind) *value {
	content := node.get(name)
	if content == nil || content.is(kindNull) {
		return nil
	}
	if !content.is(k) {
		t.skip(name, content, "is not "+k.withArticle())
		return nil
	}
	return content
}

// schema returns nil for nil.
func (t *translator) schema(node *value) *value {
	if node == nil {
		return nil
	}
	if t.excess() != nil {
		return newBoolean(true)
	}
	t.count++
	t.bytes += t.pathBytes + ownBytes(node)
	switch {
	case node.is(kindBoolean):
		return node
	case node.is(kindNull):
		return newBoolean(true)
	case !node.is(kindObject):
		t.skip("the schema", node, "is not an object")
		return newBoolean(true)
	}
	out := newObject()
	if ref := reference(node); ref != "" {
		if target := t.resolve(node, ref); target != nil {
			out.add("$ref", t.referTo(target))
		} else {
			t.skip("$ref", newString(ref), "leads to no part of the schema, and nothing is fetched")
		}
		if t.refStandsAlone {
			return t.metered(out)
		}
	}
	t.addType(out, node)
	t.addLimits(out, node)
	t.addProperties(out, node)
	t.addDependencies(out, node)
	t.addItems(out, node)
	t.addCombinations(out, node)
	return t.metered(out)
}

// metered has a translated subschema call the [meter].
func (t *translator) metered(out *value) *value {
	width := 0
	for _, name := range []string{"allOf", "anyOf", "oneOf", "required"} {
		width += len(out.get(name).asItems())
	}
	for _, m := range out.get("dependentRequired").asMembers() {
		width += len(m.value.items)
	}
	width += len(out.get("dependentSchemas").asMembers())
	out.add("format", newString(meterFormat(width)))
	if !slowToCompare(out) {
		return out
	}
	// The library looks at these before the format, and goes no further if they fail.
	t.count++
	outer := newObject()
	outer.add("format", newString(meterFormat(1)))
	outer.add("allOf", newArray([]*value{out}))
	return outer
}

// slowToCompare reports whether a schema's "enum" or "const" is more than a scalar or a few strings.
func slowToCompare(node *value) bool {
	values := node.get("enum").asItems()
	constant := node.get("const")
	isSlow := func(v *value) bool { return v.is(kindNumber) || v.is(kindArray) || v.is(kindObject) }
	return constant.is(kindArray) || constant.is(kindObject) || len(values) > 64 || slices.ContainsFunc(values, isSlow)
}

// list returns nil for no schemas, as an empty list of them is not allowed.
func (t *translator) list(nodes []*value) *value {
	if len(nodes) == 0 {
		return nil
	}
	out := newArray(nil)
	for _, node := range nodes {
		out.items = append(out.items, t.schema(node))
	}
	return out
}
