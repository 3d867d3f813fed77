package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func mustCompile(t *testing.T, schema string) *Validator {
	t.Helper()
	v, err := Compile(json.RawMessage(schema))
	if err != nil {
		t.Fatalf("%s: %v", schema, err)
	}
	return v
}

// verdicts is a schema with one value that it takes and one that it refuses.
type verdicts struct{ schema, good, bad string }

func (c verdicts) check(t *testing.T, v *Validator) {
	t.Helper()
	if err := v.Check([]byte(c.good)); err != nil {
		t.Errorf("%s is refused: %v", c.good, err)
	}
	if v.Check([]byte(c.bad)) == nil {
		t.Errorf("%s is taken", c.bad)
	}
}

func TestEveryDialectValidates(t *testing.T) {
	const draft4 = `"$schema":"http://json-schema.org/draft-04/schema#"`
	const draft7 = `"$schema":"http://json-schema.org/draft-07/schema#"`
	for name, c := range map[string]verdicts{
		"draft 3's required":       {inObject(`{"required":true}`), `{"a":1}`, `{}`},
		"draft 4's bounds":         {`{` + draft4 + `,"minimum":0,"exclusiveMinimum":true,"maximum":1,"exclusiveMaximum":false}`, `1`, `0`},
		"draft 4's id":             {`{` + draft4 + `,"items":{"$ref":"#n"},"definitions":{"n":{"id":"#n","type":"integer"}}}`, `[1]`, `["a"]`},
		"draft 6":                  {`{"$schema":"http://json-schema.org/draft-06/schema#","exclusiveMaximum":3}`, `2`, `3`},
		"draft 7's tuple":          {`{` + draft7 + `,"items":[{"type":"string"}],"additionalItems":false}`, `["a"]`, `["a",1]`},
		"draft 7's dependencies":   {`{` + draft7 + `,"dependencies":{"a":["b"],"b":{"required":["c"]}}}`, `{"a":1,"b":1,"c":1}`, `{"a":1,"b":1}`},
		"draft 7's lone reference": {`{` + draft7 + `,"$ref":"#/definitions/n","maximum":1,"definitions":{"n":{"type":"integer"}}}`, `2`, `"a"`},
		"2019-09's recursion":      {`{"$schema":"https://json-schema.org/draft/2019-09/schema","$recursiveAnchor":true,"type":"array","items":{"$recursiveRef":"#"}}`, `[[]]`, `[[1]]`},
		"2020-12's reference":      {`{"$ref":"#/$defs/a~1b%20c","maximum":1,"$defs":{"a/b c":{"type":"integer"}}}`, `1`, `2`},
		"2020-12's unevaluated":    {`{"allOf":[{"properties":{"a":{}}}],"unevaluatedProperties":false}`, `{"a":1}`, `{"b":1}`},
		"bundle":                   {`{"$id":"urn:x","$ref":"urn:y","$defs":{"n":false,"y":{"$id":"urn:y","$ref":"#/$defs/n","$defs":{"n":{"type":"null"}}}}}`, `null`, `1`},
		"unknown dialect":          {`{"$schema":"urn:other","type":"string"}`, `"a"`, `1`},
		"wrong dialect":            {`{` + draft4 + `,"prefixItems":[{"const":1}]}`, `[1]`, `[2]`},
		"OpenAPI's nullable":       {`{"type":"string","nullable":true}`, `null`, `1`},
		"Go's nulls":               {`{"type":"object","properties":null,"required":null,"not":null}`, `{}`, `1`},
		"condition":                {`{"if":{"required":["a"]},"then":{"required":["b"]}}`, `{}`, `{"a":1}`},
		"JavaScript's escapes":     {`{"pattern":"^\\u00e9\\\\u0041$"}`, `"é\\u0041"`, `"éA"`},
		"formats are not checked":  {`{` + draft7 + `,"type":"string","format":"date-time"}`, `"today"`, `1`},
		"exact numbers":            {`{"maximum":9007199254740992}`, `9007199254740992`, `9007199254740993`},
		"huge count":               {`{"maxLength":1e30,"minLength":1.0}`, `"a"`, `""`},
		"cycle":                    {`{"anyOf":[{"$ref":"#"},{"type":"string"}]}`, `"a"`, `1`},
	} {
		t.Run(name, func(t *testing.T) { c.check(t, mustCompile(t, c.schema)) })
	}
}

func TestWhatCannotBeEnforcedIsRefusedOrElseSkipped(t *testing.T) {
	const lookahead = `{"type":"string","pattern":"^(?!x)"}`
	for name, c := range map[string]verdicts{
		"lookahead":             {inObject(lookahead), `{"a":"x"}`, `{"a":1}`},
		"lookahead under not":   {inObject(`{"type":"string","not":` + lookahead + `}`), `{"a":"x"}`, `{"a":1}`},
		"lookahead under oneOf": {inObject(`{"oneOf":[` + lookahead + `,{"const":"x"}]}`), `{"a":"x"}`, `{"a":1}`},
		"lookahead for keys":    {`{"patternProperties":{"^(?!x)":{}},"additionalProperties":false}`, `{"a":1}`, `[]`},
		"dangling reference":    {`{"properties":{"a":{"$ref":"#/nowhere"}},"required":["a"]}`, `{"a":1}`, `{}`},
		"unknown type":          {`{"properties":{"a":{"type":3}},"required":["a"]}`, `{"a":1}`, `{}`},
		"bad limit":             {inObject(`{"type":"number","multipleOf":0,"minimum":1e999999999}`), `{"a":1}`, `{"a":""}`},
		"not JSON":              {`{`, `{"a":1}`, `1`},
		"too large":             {`{"description":"` + strings.Repeat("x", MaxBytes) + `"}`, `{}`, `1`},
		"too deep":              {strings.Repeat(`{"items":`, 5000) + `{}` + strings.Repeat(`}`, 5000), `{}`, `1`},
		"too many parts":        {`{"allOf":[` + strings.Repeat(`{},`, maxSubschemas) + `{}]}`, `{}`, `1`},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := Compile(json.RawMessage(c.schema)); err == nil {
				t.Error("it compiles")
			}
			c.check(t, CompileLenient(json.RawMessage(c.schema)))
		})
	}
}

func TestNothingIsFetched(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the server was asked") }))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(file, []byte(`false`), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, address := range []string{server.URL, file, "file://" + file} {
		schema := fmt.Appendf(nil, `{"$schema":%q,"$ref":%q}`, address, address)
		if _, err := Compile(schema); err == nil {
			t.Errorf("%s compiles", schema)
		}
		if err := CompileLenient(schema).Check([]byte(`{}`)); err != nil {
			t.Errorf("%s was read: %v", address, err)
		}
	}
}

// doubling is a small schema with 2^60 paths through it. In step, NEXT refers to the next level.
func doubling(step string) string {
	var definitions []string
	for i := range 60 {
		next := fmt.Sprintf(`{"$ref":"#/$defs/%d"}`, i+1)
		definitions = append(definitions, fmt.Sprintf(`"%d":%s`, i, strings.ReplaceAll(step, "NEXT", next)))
	}
	return `{"properties":{"a":{"$ref":"#/$defs/0"}},"$defs":{` + strings.Join(definitions, ",") + `,"60":{"type":"integer"}}}`
}

func TestReferencesThatMultiplyAreCutShort(t *testing.T) {
	for _, step := range []string{`{"anyOf":[NEXT,NEXT]}`, `{"allOf":[NEXT,NEXT]}`, `{"not":{"oneOf":[NEXT,NEXT]}}`} {
		schema := doubling(step)
		v := mustCompile(t, schema)
		if err := v.Check(v.Mend([]byte(`{"a":"x"}`))); !errors.Is(err, errTooCostly) {
			t.Errorf("%s: got %v", step, err)
		}
		if err := v.Check([]byte(`{}`)); err != nil {
			t.Errorf("%s: the next value is refused: %v", step, err)
		}
		wantRules(t, schema)
	}
	sent := wantRules(t, doubling(`{"properties":{"left":NEXT,"right":NEXT}}`))
	if len(sent) > 64<<10 || !strings.Contains(sent, "right") {
		t.Errorf("%d bytes are sent: %.200s", len(sent), sent)
	}
}

func TestLargeValueIsChecked(t *testing.T) {
	v := mustCompile(t, `{"items":{"type":["integer","null"]}}`)
	if err := v.Check([]byte(`[` + strings.Repeat(`1,`, 150_000) + `1]`)); err != nil {
		t.Error(err)
	}
}

func TestErrorsSayWhatToFix(t *testing.T) {
	v := mustCompile(t, `{"type":"object","required":["path"],"additionalProperties":false,"properties":{
		"path":{"type":"string"},
		"limit":{"anyOf":[{"type":"integer","minimum":1},{"type":"null"}]},
		"mode":{"enum":["r","w"]},
		"ops":{"type":"array","items":{"oneOf":[
			{"properties":{"op":{"const":"get"}},"required":["op","key"]},
			{"properties":{"op":{"const":"put"}},"required":["op","key","to"]}]}}}}`)
	for arguments, want := range map[string]string{
		`[]`:                            `the value must be an object, not an array`,
		`{"path":`:                      `not valid JSON: unexpected end of JSON input`,
		`{"file":"a"}`:                  `"file" is not allowed (allowed: path, limit, mode, ops); "path" is required`,
		`{"path":null}`:                 `"path" must be a string, not null`,
		`{"path":"a","limit":"all"}`:    `"limit" must be an integer or null, not "all"`,
		`{"path":"a","limit":0}`:        `"limit" must be at least 1`,
		`{"path":"a","limit":1e999999}`: `a number has more than 1000 digits`,
		`{"path":"a","mode":"x"}`:       `"mode" must be "r" or "w", not "x"`,
		`{"path":"a","path":"b"}`:       `"path" is given twice; give it once`,
		`{"path":"a","p\u0061th":"b"}`:  `"path" is given twice; give it once`,
		`{"path":"a","PATH":"b"}`:       `"PATH" must be spelled "path"`,

		`{"path":"a","ops":[{"op":"put","key":1}]}`:              `"ops[0].to" is required`,
		`{"path":"a","ops":[{"op":"del","key":1}]}`:              `"ops[0].op" must be "get" or "put", not "del"`,
		`{"path":"a","ops":[{"op":"get","key":1,"\u212aey":2}]}`: "\"ops[0].\u212aey\" must be spelled \"key\"",
	} {
		if err := v.Check([]byte(arguments)); err == nil || err.Error() != want {
			t.Errorf("%s\ngot  %v\nwant %s", arguments, err, want)
		}
	}
	long := `"` + strings.Repeat("x", 10_000) + `",`
	err := mustCompile(t, `{"items":{"type":"integer"}}`).Check([]byte(`[` + strings.Repeat(long, 50) + `1]`))
	if err == nil || len(err.Error()) > 600 || !strings.HasSuffix(err.Error(), "and 46 more") {
		t.Errorf("got %v", err)
	}
}

func TestKeysOfAMapMayDifferOnlyByCase(t *testing.T) {
	v := mustCompile(t, inObject(`{"additionalProperties":{"type":"string"}}`))
	if err := v.Check([]byte(`{"a":{"http_proxy":"x","HTTP_PROXY":"x"}}`)); err != nil {
		t.Error(err)
	}
}
