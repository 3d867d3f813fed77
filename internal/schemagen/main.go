// Schemagen writes the JSON Schemas in docs/schemas, and the HTTP API's description, from the Go types and their comments.
package main

//go:generate go run . ../..

import (
	"encoding/json"
	"errors"
	"fmt"
	"go/ast"
	"os"
	"path/filepath"
	"reflect"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/worker"
)

const schemaDir = "docs/schemas"

func main() {
	if err := write(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "schemagen:", err)
		os.Exit(1)
	}
}

func write(root string) error {
	files, err := generate(root)
	if err != nil {
		return err
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(root, name), content, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// generate returns each file's content by its path. What reckon reads is strict, and what it
// writes may gain fields.
func generate(root string) (map[string][]byte, error) {
	source := &source{root: root, packages: map[string][]*ast.File{}}
	files := map[string][]byte{}
	for _, file := range []struct {
		name     string
		of       reflect.Type
		output   bool
		required []string
	}{
		{name: "request", of: reflect.TypeFor[agent.Request](), required: []string{"prompt"}},
		{name: "configuration", of: reflect.TypeFor[worker.Config]()},
		{name: "result", of: reflect.TypeFor[agent.Result](), output: true},
		{name: "status", of: reflect.TypeFor[agent.Status](), output: true},
		{name: "event", of: reflect.TypeFor[agent.Event](), output: true},
	} {
		schema := describer{source, file.output}.describe(file.of)
		schema.Schema, schema.Title = "https://json-schema.org/draft/2020-12/schema", "reckon "+file.name
		schema.Required = append(schema.Required, file.required...)
		encoded, err := json.MarshalIndent(schema, "", "  ")
		if err != nil {
			return nil, err
		}
		files[filepath.Join(schemaDir, file.name+".json")] = append(encoded, '\n')
	}
	encoded, err := json.MarshalIndent(describeAPI(source), "", " ")
	files[openAPIFile] = append(encoded, '\n')
	return files, errors.Join(err, source.err)
}
