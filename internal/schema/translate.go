package schema

import (
	"fmt"
	"regexp"
	"strconv"

	"github.com/reckon/reckon/internal/text"
)

// maxSubschemas keeps compilation, whose time grows with the square, under a second or so.
const maxSubschemas = 10_000

var errTooManyParts = fmt.Errorf("it has more than %d subschemas", maxSubschemas)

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
	// flaw is about the first keyword that had to be skipped.
	flaw error
}

var olderDraft = regexp.MustCompile(`draft-0[3-7]`)

func newTranslator(root *value) *translator {
	return &translator{
		document:       newDocument(root),
		refStandsAlone: olderDraft.MatchString(root.get("$schema").asString()),
		places:         map[*value]int{},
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
	if t.count > maxSubschemas {
		return nil, errTooManyParts
	}
	return out, nil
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
	t.count++
	switch {
	case node.is(kindBoolean):
		return node
	case node.is(kindNull), t.count > maxSubschemas:
		return newBoolean(true)
	case !node.is(kindObject):
		t.skip("the schema", node, "is not an object")
		return newBoolean(true)
	}
	out := newObject()
	out.add("format", newString(meterFormat))
	if ref := reference(node); ref != "" {
		if target := t.resolve(node, ref); target != nil {
			out.add("$ref", t.referTo(target))
		} else {
			t.skip("$ref", newString(ref), "leads to no part of the schema, and nothing is fetched")
		}
		if t.refStandsAlone {
			return out
		}
	}
	t.addType(out, node)
	t.addLimits(out, node)
	t.addProperties(out, node)
	t.addDependencies(out, node)
	t.addItems(out, node)
	t.addCombinations(out, node)
	return out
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
