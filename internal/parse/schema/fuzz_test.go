package schema

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"testing"
)

func addSeeds(add func(schema, value string)) {
	add(`{"properties":{"a":{"$ref":"#/$defs/n"}},"$defs":{"n":{"anyOf":[{"$ref":"#/$defs/n"},{"type":"integer"}]}}}`, `{"a":"1"}`)
	add(`{"patternProperties":{"^\\u00e9{2}":{"enum":[1,[2]]}},"propertyNames":{"maxLength":3}}`, `{"éé":2.0,"long":1}`)
	for seed := range uint64(20) {
		g := generator{rand.New(rand.NewPCG(seed, 4)), true}
		add(g.document(), g.value(3))
	}
}

func FuzzValidator(f *testing.F) {
	addSeeds(func(schema, value string) { f.Add([]byte(schema), []byte(value)) })
	f.Fuzz(func(t *testing.T, schema, value []byte) {
		if _, err := Compile(schema); err == nil && CheckLimits(schema) != nil {
			t.Fatalf("%s compiles, and is over the limits", schema)
		}
		v := CompileLenient(schema)
		err := v.Check(value)
		if err == nil && !json.Valid(value) {
			t.Fatalf("%s takes %s", schema, value)
		}
		if err != nil && len(err.Error()) > 4<<10 {
			t.Fatalf("%s with %s gives an error of %d bytes", schema, value, len(err.Error()))
		}
		if mended := v.Mend(value); !bytes.Equal(mended, value) && v.Check(mended) != nil {
			t.Fatalf("%s\n%s became %s, which it refuses", schema, value, mended)
		}
	})
}

func FuzzPortable(f *testing.F) {
	addSeeds(func(schema, _ string) { f.Add([]byte(schema)) })
	f.Fuzz(func(t *testing.T, schema []byte) {
		sent := Portable(schema)
		var root struct{ Type string }
		if json.Unmarshal(sent, &root) != nil || root.Type != "object" || len(sent) > 4*len(schema)+32<<10 {
			t.Fatalf("%s\ngives %s", schema, sent)
		}
		if parsed, err := parse(sent); err == nil && brokenRule(parsed) != "" {
			t.Fatalf("%s\ngives %s\nwhich has %s", schema, sent, brokenRule(parsed))
		}
	})
}
