package schema

import (
	"encoding/json"
	"testing"
)

// inObject is the schema of a tool with the one optional parameter "a".
func inObject(property string) string {
	return `{"type":"object","properties":{"a":` + property + `}}`
}

func TestPortableRewritesTheRoot(t *testing.T) {
	for name, c := range map[string]struct{ in, want string }{
		"empty":         {``, noParameters},
		"garbage":       {`{"type":`, noParameters},
		"true":          {`true`, noParameters},
		"not an object": {`{"type":"string"}`, noParameters},
		"bare":          {`{"type":"object"}`, noParameters},
		"order is kept, and ids are dropped": {
			`{"$schema":"x","$id":"y","title":"T","properties":{"z":{},"a":{}},"additionalProperties":false}`,
			`{"type":"object","properties":{"z":{},"a":{}},"additionalProperties":false}`,
		},
		"reference": {
			`{"$ref":"#/definitions/In","definitions":{"In":{"type":"object","properties":{"a":{"type":"string"}}}}}`,
			inObject(`{"type":"string"}`),
		},
		"allOf": {
			`{"allOf":[{"properties":{"a":{"type":"number"}}},{"properties":{"a":{"type":"integer"},"b":{}},"required":["b"]}]}`,
			`{"type":"object","properties":{"a":{"type":"integer"},"b":{}},"required":["b"]}`,
		},
		"oneOf": {
			`{"oneOf":[{"properties":{"op":{"const":"get"}},"required":["op"]},{"properties":{"op":{"const":"put"},"v":{}},"required":["op","v"]}]}`,
			`{"type":"object","description":"It requires one of these: op = \"get\"; or op = \"put\", v.","properties":{"op":{"anyOf":[{"type":"string","enum":["get"]},{"type":"string","enum":["put"]}]},"v":{}},"required":["op"]}`,
		},
		"required and not described": {
			`{"type":"object","required":["a","a",7]}`,
			`{"type":"object","properties":{"a":{}},"required":["a"]}`,
		},
		"required as in draft 3": {
			inObject(`{"type":"string","required":true}`),
			`{"type":"object","properties":{"a":{"type":"string"}},"required":["a"]}`,
		},
		"forbidden property": {inObject(`false`), noParameters},
		"name that Anthropic refuses": {
			`{"properties":{"$top":{"type":"integer"}},"required":["$top"],"additionalProperties":false}`,
			`{"type":"object","description":"It also takes the property \"$top\": {\"type\":\"integer\"}\n\"$top\" is required.","properties":{},"additionalProperties":true}`,
		},
	} {
		t.Run(name, func(t *testing.T) { wantPortable(t, c.in, c.want) })
	}
}

func TestPortableRewritesProperties(t *testing.T) {
	for name, c := range map[string]struct{ in, want string }{
		"true":                 {`true`, `{}`},
		"slice of Go":          {`{"type":["null","array"],"items":{"type":"string"}}`, `{"type":"array","items":{"type":"string"}}`},
		"optional of pydantic": {`{"anyOf":[{"type":"string"},{"type":"null"}],"default":null,"title":"A"}`, `{"type":"string"}`},
		"null with a meaning":  {`{"type":["string","null"],"description":"d"}`, `{"description":"d","anyOf":[{"type":"string"},{"type":"null"}]}`},
		"list of types":        {`{"type":["string","integer"],"minimum":1}`, `{"anyOf":[{"type":"string"},{"type":"integer","minimum":1}]}`},
		"Python's type":        {`{"type":"int"}`, `{"type":"integer"}`},
		"array without items":  {`{"type":"array"}`, `{"type":"array","items":{}}`},
		"open object":          {`{"type":"object"}`, `{"type":"object","properties":{},"additionalProperties":true}`},
		"map":                  {`{"additionalProperties":{"type":"string"}}`, `{"type":"object","properties":{},"additionalProperties":{"type":"string"}}`},
		"draft 4's bounds":     {`{"type":"number","minimum":0,"exclusiveMinimum":true,"maximum":1e400,"exclusiveMaximum":false}`, `{"type":"number","exclusiveMinimum":0,"maximum":1e400}`},
		"pattern":              {`{"type":"string","description":"d","pattern":"\\d+"}`, `{"type":"string","description":"d\npattern: \\d+"}`},
		"long string":          {`{"type":"string","minLength":1,"maxLength":65536}`, `{"type":"string","description":"maxLength: 65536","minLength":1}`},
		"enum without a type":  {`{"enum":["x","y"]}`, `{"type":"string","enum":["x","y"]}`},
		"NUL":                  {`{"description":"a\u0000<b>"}`, `{"description":"a<b>"}`},
		"remote reference":     {`{"$ref":"other.json","description":"d"}`, `{"description":"d"}`},
		"tuple": {
			`{"type":"array","items":[{"type":"string"},{"type":"number"}],"additionalItems":false}`,
			`{"type":"array","description":"The items are, in order: string, number.","items":{"anyOf":[{"type":"string"},{"type":"number"}]}}`,
		},
		"recursion": {
			`{"$ref":"#"}`,
			`{"type":"object","description":"It has the same form as the value of this kind that contains it.","properties":{},"additionalProperties":true}`,
		},
	} {
		t.Run(name, func(t *testing.T) { wantPortable(t, inObject(c.in), inObject(c.want)) })
	}
}

func wantPortable(t *testing.T, in, want string) {
	t.Helper()
	if got := string(Portable(json.RawMessage(in))); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if again := string(Portable(json.RawMessage(want))); again != want {
		t.Errorf("a second pass gives %s", again)
	}
}
