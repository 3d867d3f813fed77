package main

import (
	"encoding/json"
	"fmt"
	"go/ast"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/parse/document"
	"github.com/reckon/reckon/policy"
	"github.com/reckon/reckon/worker"
)

const root = "../.."

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(root, path))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func load(t *testing.T, name string) (schema *jsonschema.Schema) {
	t.Helper()
	if err := json.Unmarshal([]byte(read(t, schemaDir+"/"+name+".json")), &schema); err != nil {
		t.Fatal(err)
	}
	return schema
}

func validate(t *testing.T, name, text string) error {
	t.Helper()
	resolved, err := load(t, name).Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	encoded, err := document.JSON([]byte(text))
	var instance any
	if err != nil || json.Unmarshal(encoded, &instance) != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return resolved.Validate(instance)
}

func TestSchemasAreCurrent(t *testing.T) {
	files, err := generate(root)
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range files {
		if read(t, name) != string(want) {
			t.Errorf("%s is out of date; run make schemas", name)
		}
	}
}

func TestRequestSchemaAgreesWithTheParser(t *testing.T) {
	for _, request := range []string{
		`{"prompt": "p", "tools": {"only": null}, "budget": {"timeout": "1h30m", "max_turns": 0}, "output_schema": {"type": "object"}}`,
		`{"prompt": "p", "roles": [{"name": "r", "maxTurns": 1, "tools": []}], "on_unknown": "stop", "workspace": null}`,
		`{}`, `{"prompt": "p", "promt": "p"}`, `{"prompt": "p", "on_unknown": "retry"}`,
		`{"prompt": "p", "budget": {"timeout": 60}}`, `{"prompt": "p", "budget": {"timeout": "1 day"}}`,
	} {
		_, parsed := agent.ParseRequest([]byte(request))
		if validated := validate(t, "request", request); (parsed == nil) != (validated == nil) {
			t.Errorf("%s\nthe parser says %v, and the schema %v", request, parsed, validated)
		}
	}
}

// Each example in the two reference pages has its schema's name after the fence's language.
func TestDocumentedExamplesAreValid(t *testing.T) {
	examples := regexp.MustCompile("(?s)```(?:json|yaml) (\\w+)\n(.*?)```").FindAllStringSubmatch(read(t, "docs/wire.md")+read(t, "docs/configuration.md"), -1)
	if len(examples) == 0 {
		t.Fatal("there are no examples")
	}
	for _, example := range examples {
		if err := validate(t, example[1], example[2]); err != nil {
			t.Errorf("the %s example: %v", example[1], err)
		}
	}
}

func TestEveryKeyAndCodeIsDocumented(t *testing.T) {
	mentions := func(page, name string) {
		if !regexp.MustCompile("[`.]" + name + "[`.\\[]").MatchString(read(t, page)) {
			t.Errorf("%s does not mention %s", page, name)
		}
	}
	var walk func(page string, s *jsonschema.Schema)
	walk = func(page string, s *jsonschema.Schema) {
		if s == nil {
			return
		}
		walk(page, s.Items)
		walk(page, s.AdditionalProperties)
		for name, property := range s.Properties {
			if mentions(page, name); name != "agents" && (name != "roles" || strings.Contains(page, "wire")) {
				walk(page, property)
			}
		}
	}
	source := &source{root: root, packages: map[string][]*ast.File{}}
	walk("docs/configuration.md", describer{source: source}.describe(reflect.TypeFor[worker.Config]()))
	walk("docs/wire.md", describer{source: source}.describe(reflect.TypeFor[agent.Request]()))
	for _, code := range source.constants(reflect.TypeFor[agent.Code]()) {
		mentions("docs/wire.md", code.(string))
		row := fmt.Sprintf("| %s | %s |", code, policy.Advice(agent.Code(code.(string))))
		if !strings.Contains(strings.ReplaceAll(read(t, "docs/runbook.md"), "`", ""), row) {
			t.Errorf("docs/runbook.md lacks the row %s", row)
		}
	}
}
