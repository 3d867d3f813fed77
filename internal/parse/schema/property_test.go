package schema

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// generator writes random schemas and values from a few names, so that they often meet.
type generator struct {
	*rand.Rand
	// sloppy adds what draft 2020-12 does not allow.
	sloppy bool
}

func (g generator) pick(options ...string) string { return options[g.IntN(len(options))] }

func (g generator) several(most int, write func() string) string {
	var parts []string
	for range 1 + g.IntN(most) {
		parts = append(parts, write())
	}
	return strings.Join(parts, ",")
}

func (g generator) members(write func() string) string {
	var parts []string
	for _, i := range g.Perm(3)[:g.IntN(4)] {
		parts = append(parts, fmt.Sprintf(`"%c":%s`, 'a'+i, write()))
	}
	return "{" + strings.Join(parts, ",") + "}"
}

func (g generator) document() string {
	properties := g.members(func() string { return g.schema(2) })
	return fmt.Sprintf(`{"$defs":{"d":%s},"properties":%s,%s}`, g.schema(2), properties, g.keyword(2))
}

func (g generator) schema(depth int) string {
	switch {
	case g.IntN(20) == 0:
		return g.pick(`true`, `false`, `{}`)
	case g.sloppy && g.IntN(20) == 0:
		return g.value(1)
	case g.IntN(3) == 0:
		return `{"type":` + g.kind() + `}`
	}
	return "{" + g.several(3, func() string { return g.keyword(depth) }) + "}"
}

func (g generator) kind() string {
	return g.pick(`"string"`, `"integer"`, `"number"`, `"boolean"`, `"array"`, `"object"`, `"null"`, `["null","array"]`, `["string","integer"]`, `["object","null"]`)
}

func (g generator) keyword(depth int) string {
	inner := func() string { return g.schema(depth - 1) }
	switch n := g.IntN(12); {
	case g.sloppy && n == 0:
		name := g.pick("type", "required", "enum", "items", "properties", "anyOf", "minimum", "exclusiveMinimum", "maxLength", "multipleOf",
			"pattern", "nullable", "default", "examples", "dependencies", "$ref", "$id", "title", "description", "minContains")
		return fmt.Sprintf("%q:%s", name, g.value(2))
	case n < 3:
		return `"type":` + g.kind()
	case n < 6 || depth <= 0:
		return g.pick(`"required":["a"]`, `"required":["b","c"]`, `"enum":["1",1,null]`, `"const":"x"`, `"const":true`, `"minimum":1`, `"pattern":"1"`,
			`"maxLength":5000`, `"default":null`, `"description":"d"`, `"title":"T"`, `"additionalProperties":false`, `"$ref":"#/$defs/d"`, `"$ref":"#"`)
	case n < 8:
		return g.pick(`"properties":`, `"properties":`, `"patternProperties":`) + g.members(inner)
	case n < 10:
		return g.pick(`"anyOf"`, `"oneOf"`, `"allOf"`, `"prefixItems"`) + ":[" + g.several(3, inner) + "]"
	}
	return g.pick(`"items"`, `"items"`, `"additionalProperties"`, `"not"`, `"if"`, `"then"`, `"contains"`, `"unevaluatedProperties"`) + ":" + inner()
}

// value never writes 2.0, the one valid thing that is mended.
func (g generator) value(depth int) string {
	inner := func() string { return g.value(depth - 1) }
	switch n := g.IntN(8); {
	case n < 5 || depth == 0:
		return g.pick(`null`, `true`, `0`, `1`, `1.5`, `"x"`, `"1"`, `"true"`, `"null"`, `[]`, `""`)
	case n == 5:
		return "[" + g.several(2, inner) + "]"
	case n == 6:
		return g.members(inner)
	}
	return newString(inner()).String()
}

const seeds = 2000

func TestPortableFormObeysTheRules(t *testing.T) {
	for seed := range uint64(seeds) {
		g := generator{rand.New(rand.NewPCG(seed, 1)), true}
		wantRules(t, g.document())
	}
}

// wantRules returns the portable form, which must be a valid schema and its own portable form.
func wantRules(t *testing.T, schema string) string {
	t.Helper()
	sent := Portable(json.RawMessage(schema))
	root, err := parse(sent)
	if err != nil || root.get("type").asString() != "object" || root.get("anyOf") != nil || root.get("enum") != nil {
		t.Fatalf("%s\ngives the root %s: %v", schema, sent, err)
	}
	if broken := brokenRule(root); broken != "" {
		t.Fatalf("%s\ngives %s\nwhich has %s", schema, sent, broken)
	}
	if _, err := asWritten(string(sent)); err != nil {
		t.Fatalf("%s\ngives %s\nwhich is not a schema: %v", schema, sent, err)
	}
	if again := Portable(sent); !bytes.Equal(again, sent) {
		t.Fatalf("%s\ngives %s\nthen  %s", schema, sent, again)
	}
	return string(sent)
}

func brokenRule(node *value) string {
	declared := node.get("type")
	switch {
	case !node.is(kindObject):
		return "a schema that is not an object"
	case declared != nil && !declared.is(kindString):
		return "a list of types"
	case declared.asString() == "object" && node.get("properties") == nil:
		return "an object without properties"
	case declared.asString() == "array" && node.get("items") == nil:
		return "an array without items"
	}
	for _, name := range []string{"$ref", "$defs", "$id", "$schema", "oneOf", "allOf", "not", "if", "const", "pattern", "prefixItems"} {
		if node.get(name) != nil {
			return name
		}
	}
	for _, name := range requiredNames(node) {
		if node.get("properties").get(name) == nil {
			return "a required property that is not listed"
		}
	}
	inner := slices.Clone(node.get("anyOf").asItems())
	for _, m := range node.get("properties").asMembers() {
		inner = append(inner, m.value)
	}
	if items := node.get("items"); items != nil {
		inner = append(inner, items)
	}
	if others := node.get("additionalProperties"); others.is(kindObject) {
		inner = append(inner, others)
	}
	for _, part := range inner {
		if broken := brokenRule(part); broken != "" {
			return broken
		}
	}
	return ""
}

// asWritten has the library compile a schema that has not been translated.
func asWritten(schema string) (*jsonschema.Schema, error) {
	root, err := parse([]byte(schema))
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("test:///schema", root.plain()); err != nil {
		return nil, err
	}
	return compiler.Compile("test:///schema")
}

func TestTranslationKeepsTheMeaning(t *testing.T) {
	for seed := range uint64(seeds) {
		g := generator{rand.New(rand.NewPCG(seed, 2)), false}
		schema := g.document()
		original, err := asWritten(schema)
		if err != nil {
			t.Fatalf("%s: %v", schema, err)
		}
		v := mustCompile(t, schema)
		for range 10 {
			given := []byte(g.members(func() string { return g.value(2) }))
			parsed, _ := parse(given)
			want := original.Validate(parsed.plain())
			if got := v.Check(given); (got == nil) != (want == nil) {
				t.Fatalf("%s\nwith %s\ngot %v, want %v", schema, given, got, want)
			}
		}
	}
}

func TestMendingChangesOnlyTheInvalidIntoTheValid(t *testing.T) {
	mended := 0
	for seed := range uint64(seeds) {
		g := generator{rand.New(rand.NewPCG(seed, 3)), true}
		schema := g.document()
		v := CompileLenient(json.RawMessage(schema))
		for range 10 {
			given := []byte(g.members(func() string { return g.value(2) }))
			got := v.Mend(given)
			if bytes.Equal(got, given) {
				continue
			}
			mended++
			if v.Check(given) == nil || v.Check(got) != nil || !bytes.Equal(v.Mend(got), got) {
				t.Fatalf("%s\n%s (%v)\nbecame %s (%v)", schema, given, v.Check(given), got, v.Check(got))
			}
		}
	}
	if mended < seeds/20 {
		t.Errorf("only %d values were mended, which proves little", mended)
	}
}
