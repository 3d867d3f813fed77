package schema

import (
	"slices"
	"strconv"
)

func (t *translator) addType(out, node *value) {
	kinds := declaredKinds(node)
	declared := node.get("type")
	if len(kinds) > 0 {
		out.add("type", newStrings(kinds))
	} else if declared != nil && !declared.is(kindNull) && declared.text != "any" {
		t.skip("type", declared, "is not a type")
	}
	for _, m := range []member{{"const", node.get("const")}, {"enum", t.given(node, "enum", kindArray)}} {
		if m.value != nil && hasHugeNumber(m.value) {
			t.skip(m.name, m.value, "has too large a number")
			continue
		}
		out.add(m.name, m.value)
	}
}

func (t *translator) addLimits(out, node *value) {
	for _, l := range limits {
		if l.name != "format" && l.name != "pattern" && l.name != "dependentRequired" {
			t.addLimit(out, node, l)
		}
	}
	if pattern := t.given(node, "pattern", kindString); pattern != nil {
		out.add("pattern", t.pattern(pattern.text))
	}
}

func (t *translator) addLimit(out, node *value, l limit) {
	bound := keyword(node, l.name)
	if bound == nil || bound.is(kindNull) || bound.isFalse() {
		return
	}
	if digits, whole := wholeNumber(bound); whole && l.given == kindInteger {
		// A count too large for the library is one that no value reaches.
		count, _ := strconv.ParseInt(digits, 10, 32)
		bound = &value{kind: kindNumber, text: strconv.FormatInt(count, 10)}
	}
	if !l.takes(bound) || hasHugeNumber(bound) {
		t.skip(l.name, bound, "is not a valid limit")
		return
	}
	out.add(l.name, bound)
}

func (t *translator) addProperties(out, node *value) {
	if listed := t.given(node, "properties", kindObject); listed != nil {
		properties := newObject()
		for _, m := range listed.members {
			properties.add(m.name, t.named(m))
		}
		out.add("properties", properties)
	}
	if !node.get("required").is(kindBoolean) {
		t.names(t.given(node, "required", kindArray))
	}
	out.add("required", newStrings(requiredNames(node)))
	out.add("propertyNames", t.schema(node.get("propertyNames")))

	listed := t.given(node, "patternProperties", kindObject).asMembers()
	patterns := newObject()
	for _, m := range listed {
		if pattern := t.pattern(m.name); pattern != nil {
			patterns.add(pattern.text, t.named(m))
		}
	}
	if len(patterns.members) > 0 {
		out.add("patternProperties", patterns)
	}
	// Which properties are additional is known only if every pattern can be run.
	if len(patterns.members) == len(listed) {
		out.add("additionalProperties", t.schema(node.get("additionalProperties")))
	}
}

// names returns the strings of a list that must have nothing else.
func (t *translator) names(list *value) []string {
	var names []string
	for _, name := range list.asItems() {
		if !name.is(kindString) {
			t.skip("the list", list, "must hold only names")
			continue
		}
		names = append(names, name.text)
	}
	return distinct(names)
}

// addDependencies sorts out "dependencies", which later drafts split into two keywords.
func (t *translator) addDependencies(out, node *value) {
	required := newObject()
	schemas := newObject()
	for _, name := range []string{"dependencies", "dependentRequired", "dependentSchemas"} {
		for _, m := range t.given(node, name, kindObject).asMembers() {
			if m.value.is(kindArray) {
				required.add(m.name, newStrings(t.names(m.value)))
			} else {
				schemas.add(m.name, t.named(m))
			}
		}
	}
	if len(required.members)+len(schemas.members) > 0 {
		out.add("dependentRequired", required)
		out.add("dependentSchemas", schemas)
	}
}

func (t *translator) addItems(out, node *value) {
	first, rest := itemSchemas(node)
	out.add("prefixItems", t.list(first))
	out.add("items", t.schema(rest))
	out.add("contains", t.schema(node.get("contains")))
	t.addLimit(out, node, limit{"minContains", kindArray, kindInteger})
	if !t.loose {
		t.addLimit(out, node, limit{"maxContains", kindArray, kindInteger})
	}
}

func (t *translator) addCombinations(out, node *value) {
	all := t.list(t.given(node, "allOf", kindArray).asItems())
	one := t.list(t.given(node, "oneOf", kindArray).asItems())
	out.add("anyOf", t.list(t.given(node, "anyOf", kindArray).asItems()))
	if t.loose {
		atLeastOne := newObject()
		atLeastOne.add("anyOf", one)
		if one != nil {
			all = newArray(slices.Concat(all.asItems(), []*value{atLeastOne}))
		}
		out.add("allOf", all)
		return
	}
	out.add("allOf", all)
	out.add("oneOf", one)
	for _, name := range []string{"not", "if", "then", "else", "unevaluatedProperties", "unevaluatedItems"} {
		if part := node.get(name); !part.is(kindNull) {
			out.add(name, t.schema(part))
		}
	}
}
