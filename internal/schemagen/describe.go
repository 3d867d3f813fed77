package main

import (
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/reckon/reckon/agent"
)

// describer makes schemas as encoding/json sees types. jsonschema.For knows nothing of
// comments or constants, and would require every field that lacks omitempty of an input too.
type describer struct {
	*source
	output bool
}

func (d describer) describe(t reflect.Type) *jsonschema.Schema {
	switch t {
	case reflect.TypeFor[json.RawMessage](), reflect.TypeFor[any]():
		return &jsonschema.Schema{}
	case reflect.TypeFor[agent.Arguments]():
		return &jsonschema.Schema{Type: "object"}
	case reflect.TypeFor[time.Time]():
		return &jsonschema.Schema{Type: "string", Format: "date-time"}
	case reflect.TypeFor[agent.Duration]():
		return &jsonschema.Schema{Type: "string", Pattern: `^(0|([0-9.]+(ns|us|µs|ms|s|m|h))+)$|\$\{`}
	case reflect.TypeFor[agent.Code](): // later releases may add codes
		return &jsonschema.Schema{Type: "string", Examples: d.constants(t)}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return nullable(d.describe(t.Elem()))
	case reflect.Slice:
		return nullable(&jsonschema.Schema{Type: "array", Items: d.describe(t.Elem())})
	case reflect.Map:
		return nullable(&jsonschema.Schema{Type: "object", AdditionalProperties: d.describe(t.Elem())})
	case reflect.Struct:
		return d.object(t)
	case reflect.String:
		return &jsonschema.Schema{Type: "string", Enum: d.constants(t)}
	case reflect.Bool:
		return &jsonschema.Schema{Type: "boolean"}
	case reflect.Float64:
		return &jsonschema.Schema{Type: "number"}
	default:
		return &jsonschema.Schema{Type: "integer"}
	}
}

func nullable(s *jsonschema.Schema) *jsonschema.Schema {
	s.Types, s.Type = []string{s.Type, "null"}, ""
	return s
}

func (d describer) object(t reflect.Type) *jsonschema.Schema {
	s := &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{}}
	if !d.output {
		s.AdditionalProperties = &jsonschema.Schema{Not: &jsonschema.Schema{}}
	}
	fields := slices.DeleteFunc(reflect.VisibleFields(t), func(f reflect.StructField) bool { return f.Anonymous || !f.IsExported() || key(f) == "-" })
	for _, field := range fields {
		property := d.describe(field.Type)
		property.Description = inJSONTerms(d.comment(t, field.Name), fields)
		s.Properties[key(field)], s.PropertyOrder = property, append(s.PropertyOrder, key(field))
		if d.output && !strings.Contains(field.Tag.Get("json"), ",omit") {
			s.Required = append(s.Required, key(field))
		}
	}
	if t == reflect.TypeFor[agent.Role]() { // its keys may also be in camelCase
		s.PatternProperties = map[string]*jsonschema.Schema{`^[a-z]+[A-Z]`: {}}
	}
	return s
}

func key(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return name
}

var word = regexp.MustCompile(`[$\w]+`)

// inJSONTerms rewrites a Go comment for a reader of JSON. A field's name that could be a word
// in its own right, such as URL, is replaced only at the start.
func inJSONTerms(comment string, fields []reflect.StructField) string {
	first := true
	return word.ReplaceAllStringFunc(strings.Join(strings.Fields(comment), " "), func(w string) string {
		i := slices.IndexFunc(fields, func(f reflect.StructField) bool { return f.Name == w })
		named := i >= 0 && (first || strings.ContainsFunc(w, unicode.IsLower))
		if first = false; named {
			return "`" + key(fields[i]) + "`"
		} else if w == "Nil" {
			return "Absent"
		}
		return w
	})
}
