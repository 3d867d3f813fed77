package main

import (
	"cmp"
	"reflect"
	"regexp"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/web"
	"github.com/reckon/reckon/internal/wire"
)

const openAPIFile = "internal/web/openapi.json"

// The parts of an OpenAPI 3.1 description that are used.
type (
	description struct {
		OpenAPI    string                           `json:"openapi"`
		Info       map[string]string                `json:"info"`
		Security   []map[string][]string            `json:"security"`
		Paths      map[string]map[string]*operation `json:"paths"`
		Components components                       `json:"components"`
	}
	components struct {
		SecuritySchemes map[string]map[string]string  `json:"securitySchemes"`
		Schemas         map[string]*jsonschema.Schema `json:"schemas"`
	}
	operation struct {
		ID         string          `json:"operationId"`
		Summary    string          `json:"summary"`
		Parameters []parameter     `json:"parameters,omitempty"`
		Body       *body           `json:"requestBody,omitempty"`
		Responses  map[string]body `json:"responses"`
	}
	parameter struct {
		Name        string             `json:"name"`
		In          string             `json:"in"`
		Description string             `json:"description,omitempty"`
		Required    bool               `json:"required,omitempty"`
		Schema      *jsonschema.Schema `json:"schema"`
	}
	body struct {
		Description string           `json:"description,omitempty"`
		Required    bool             `json:"required,omitempty"`
		Content     map[string]media `json:"content,omitempty"`
	}
	media struct {
		Schema *jsonschema.Schema `json:"schema,omitempty"`
	}
)

const jsonType = "application/json"

type apiDescriber struct {
	source  *source
	schemas map[string]*jsonschema.Schema
}

func describeAPI(source *source) description {
	d := apiDescriber{source: source, schemas: map[string]*jsonschema.Schema{}}
	api := description{
		OpenAPI:    "3.1.0",
		Info:       map[string]string{"title": "reckon", "version": "1"},
		Security:   []map[string][]string{{"token": {}}},
		Paths:      map[string]map[string]*operation{},
		Components: components{SecuritySchemes: map[string]map[string]string{"token": {"type": "http", "scheme": "bearer"}}, Schemas: d.schemas},
	}
	for _, route := range web.Routes {
		if route.Name == "" {
			continue
		}
		path := strings.ReplaceAll(route.Path, "...", "")
		if api.Paths[path] == nil {
			api.Paths[path] = map[string]*operation{}
		}
		api.Paths[path][strings.ToLower(route.Method)] = d.operation(route)
	}
	return api
}

var pathValue = regexp.MustCompile(`\{(\w+)`)

func (d apiDescriber) operation(route web.Route) *operation {
	reply := d.refer(route.Reply, true)
	if route.Media != "" && reply != nil { // it is the data of each event
		data := &jsonschema.Schema{Type: "string", ContentMediaType: jsonType, ContentSchema: reply}
		reply = &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{"id": {Type: "string"}, "data": data}}
	}
	op := &operation{ID: route.Name, Summary: route.Summary, Responses: map[string]body{
		"200":     {Description: "Done.", Content: map[string]media{cmp.Or(route.Media, jsonType): {reply}}},
		"default": {Description: "Refused, or not served.", Content: map[string]media{jsonType: {d.refer(reflect.TypeFor[wire.HTTPFailure](), true)}}},
	}}
	if route.Empty != "" {
		op.Responses["204"] = body{Description: route.Empty}
	}
	for _, match := range pathValue.FindAllStringSubmatch(route.Path, -1) {
		op.Parameters = append(op.Parameters, parameter{Name: match[1], In: "path", Required: true, Schema: &jsonschema.Schema{Type: "string", MinLength: new(1)}})
	}
	for _, p := range route.Query {
		schema := describer{source: d.source}.describe(cmp.Or(p.Type, reflect.TypeFor[string]()))
		op.Parameters = append(op.Parameters, parameter{Name: p.Name, In: "query", Description: p.Description, Schema: schema})
	}
	if route.Body != nil {
		op.Body = &body{Required: true, Content: map[string]media{jsonType: {d.refer(route.Body, false)}}}
	}
	return op
}

// refer adds a type to the components. A page of Status is named StatusPage.
func (d apiDescriber) refer(t reflect.Type, output bool) *jsonschema.Schema {
	if t == nil {
		return nil
	}
	name := strings.TrimPrefix(t.Name(), "HTTP")
	schema := describer{d.source, output}.describe(t)
	if items, isPage := t.FieldByName("Items"); isPage {
		name = items.Type.Elem().Name() + "Page"
		schema.Properties["items"] = &jsonschema.Schema{Type: "array", Items: d.refer(items.Type.Elem(), output)}
	}
	if t == reflect.TypeFor[agent.Request]() {
		schema.Required = []string{"prompt"}
	}
	d.schemas[name] = schema
	return &jsonschema.Schema{Ref: "#/components/schemas/" + name}
}
