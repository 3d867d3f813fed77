package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
)

// many joins count copies of a text, in which # stands for the copy's number and % for the next.
func many(count int, text string) string {
	parts := make([]string, count)
	for i := range parts {
		parts[i] = strings.NewReplacer(`#/`, `#/`, "#", fmt.Sprint(i), "%", fmt.Sprint(i+1)).Replace(text)
	}
	return strings.Join(parts, ",")
}

func TestSchemaThatWouldFillTheMemoryIsRefused(t *testing.T) {
	var levels []string
	for i := range 100 {
		levels = append(levels, `{"$ref":"#`+strings.Repeat("/items", i+1)+`"}`)
	}
	nested := strings.Repeat(`{"items":`, 100) + `{"enum":[` + many(100_000, "#") + `]}` + strings.Repeat(`}`, 100)
	for want, schema := range map[error]string{
		errPatternsTooLarge:              `{"anyOf":[` + many(1000, `{"pattern":"#`+strings.Repeat("a{1000}", 50)+`"}`) + `]}`,
		errTooMuchText:                   `{"properties":{"` + strings.Repeat("x", 900_000) + `":{"allOf":[` + many(9000, `{}`) + `]}}}`,
		fmt.Errorf("%w", errTooMuchText): `{"allOf":[` + strings.Join(levels, ",") + `],"items":` + nested + `}`,
	} {
		if _, err := Compile(json.RawMessage(schema)); err == nil || !errors.Is(want, err) {
			t.Errorf("%.60s: got %v, want %v", schema, err, want)
		}
		if CheckLimits(json.RawMessage(schema)) == nil {
			t.Errorf("%.60s is within the limits", schema)
		}
	}
}

func TestCostlyValueIsRefused(t *testing.T) {
	for name, c := range map[string]struct{ schema, value string }{
		"long enum":      {`{"items":{"enum":[` + many(30_000, "#") + `]}}`, `[` + many(30_000, "-%") + `]`},
		"long pattern":   {`{"pattern":"` + strings.Repeat("(.*a){1000}", 10) + `b"}`, `"` + strings.Repeat("a", 1<<18) + `"`},
		"many required":  {`{"items":{"required":[` + many(30_000, `"#"`) + `]}}`, `[` + many(30_000, `{}`) + `]`},
		"many falsehood": {`{"items":{"anyOf":[` + many(500, `false`) + `]}}`, `[` + many(100_000, `1`) + `]`},
		"long chain at each level": {
			`{"$ref":"#/$defs/0","$defs":{` + many(300, `"#":{"$ref":"#/$defs/%"}`) + `,"300":{"items":{"$ref":"#/$defs/0"}}}}`,
			strings.Repeat("[", 120) + strings.Repeat("]", 120),
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			v := mustCompile(t, c.schema)
			if err := v.Check(v.Mend([]byte(c.value))); !errors.Is(err, errTooCostly) {
				t.Errorf("got %.200v", err)
			}
		})
	}
}

func TestManyFaultsAgainstALargeConstantAreExplainedBriefly(t *testing.T) {
	v := mustCompile(t, `{"items":{"const":"`+strings.Repeat("x", 900_000)+`"}}`)
	if err := v.Check([]byte(`[` + many(20_000, `1`) + `]`)); err == nil || len(err.Error()) > 2000 {
		t.Errorf("got %.200v", err)
	}
}

func TestTreesAreChecked(t *testing.T) {
	v := mustCompile(t, `{"$ref":"#/$defs/node","$defs":{"node":{"anyOf":[{"enum":[1,2]},
		{"type":"object","required":["children"],"properties":{"children":{"items":{"$ref":"#/$defs/node"}}}}]}}}`)
	tree := func(leaf string) string {
		return strings.Repeat(`{"children":[1,2,`, 63) + leaf + strings.Repeat(`]}`, 63)
	}
	verdicts{good: tree(`1`), bad: tree(`3`)}.check(t, v)
}

func TestPortableFormOfACostlySchemaIsSmall(t *testing.T) {
	long := strings.Repeat("x", 50_000)
	twice := func(last string) string {
		return `{"$ref":"#/$defs/0","$defs":{` + many(40, `"#":{"anyOf":[{"$ref":"#/$defs/%"},{"$ref":"#/$defs/%"}]}`) + `,"40":` + last + `}}`
	}
	for name, schema := range map[string]string{
		"choices that multiply": `{"description":"` + long + `","allOf":[` + many(40, `{"anyOf":[{},{}]}`) + `]}`,
		"long reference":        twice(`{"$ref":"#/` + long + `"}`),
		"long constant":         twice(`{"const":"` + long + `"}`),
		"long list of names":    twice(`{"required":[` + many(5000, `"#"`) + `]}`),
		"long description":      `{"anyOf":[{"description":"` + long + `","anyOf":[` + many(20_000, `{"description":"#"}`) + `]}]}`,
		"one name many times":   `{"anyOf":[` + many(20_000, `{"properties":{"a":{}}}`) + `]}`,
	} {
		t.Run(name, func(t *testing.T) {
			if sent := Portable(json.RawMessage(schema)); len(sent) > MaxBytes || !json.Valid(sent) {
				t.Errorf("%d bytes: %.200s", len(sent), sent)
			}
		})
	}
}
