package schema

import (
	"slices"
	"strings"
)

// kindNames has the names of types, and those that authors bring from their own language.
var kindNames = map[string]kind{
	"null": kindNull, "none": kindNull,
	"boolean": kindBoolean, "bool": kindBoolean,
	"integer": kindInteger, "int": kindInteger, "long": kindInteger,
	"number": kindNumber, "float": kindNumber, "double": kindNumber,
	"string": kindString, "str": kindString,
	"array": kindArray, "list": kindArray,
	"object": kindObject, "dict": kindObject,
}

// declaredKinds reads "type", and OpenAPI's "nullable". None means that any type will do.
func declaredKinds(node *value) []kind {
	declared := node.get("type")
	names := declared.asItems()
	if declared.is(kindString) {
		names = []*value{declared}
	}
	var kinds []kind
	for _, name := range names {
		k, known := kindNames[strings.ToLower(name.text)]
		if !known {
			return nil
		}
		if !slices.Contains(kinds, k) {
			kinds = append(kinds, k)
		}
	}
	if len(kinds) > 0 && node.get("nullable").isTrue() && !slices.Contains(kinds, kindNull) {
		kinds = append(kinds, kindNull)
	}
	return kinds
}

// requiredNames reads "required", which draft 3 writes as a boolean in each property.
func requiredNames(node *value) []string {
	var names []string
	for _, name := range node.get("required").asItems() {
		if name.is(kindString) {
			names = append(names, name.text)
		}
	}
	for _, property := range node.get("properties").asMembers() {
		if property.value.get("required").isTrue() {
			names = append(names, property.name)
		}
	}
	return distinct(names)
}

// keyword returns a keyword's value as draft 2020-12 writes it. Draft 4 has a boolean for
// "exclusiveMinimum", which changes the meaning of "minimum".
func keyword(node *value, name string) *value {
	for _, pair := range [][2]string{{"minimum", "exclusiveMinimum"}, {"maximum", "exclusiveMaximum"}} {
		inclusive := pair[0]
		exclusive := pair[1]
		switch {
		case name == inclusive && node.get(exclusive).isTrue():
			return nil
		case name == exclusive && node.get(exclusive).isTrue():
			return node.get(inclusive)
		}
	}
	return node.get(name)
}

// itemSchemas returns the schemas of an array's first items, and that of the rest. Before draft
// 2020-12 these were a list in "items", and "additionalItems".
func itemSchemas(node *value) (first []*value, rest *value) {
	items := node.get("items")
	if items.is(kindArray) {
		return items.items, node.get("additionalItems")
	}
	return node.get("prefixItems").asItems(), items
}

// distinct drops repeats, and keeps the order.
func distinct[T comparable](list []T) []T {
	seen := map[T]bool{}
	var kept []T
	for _, item := range list {
		if !seen[item] {
			seen[item] = true
			kept = append(kept, item)
		}
	}
	return kept
}
