package model

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
)

var toolName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

// offer checks a tool's definition and adds it to the request.
func (r *Request) offer(name, description string, parameters json.RawMessage) error {
	switch {
	case !toolName.MatchString(name):
		return fmt.Errorf("tools: the name %q does not match %s", name, toolName)
	case slices.Contains(r.Tools, name):
		return fmt.Errorf("tools: %q is defined twice", name)
	case len(parameters) == 0 || parameters[0] != '{':
		return fmt.Errorf("tools: the parameters of %q are not an object", name)
	}
	if err := checkRootSchema(r.API, parameters); err != nil {
		return fmt.Errorf("tools: the schema of %q: %w", name, err)
	}
	r.Tools = append(r.Tools, name)
	r.Tokens += (len(name) + len(description) + len(parameters)) / bytesPerToken
	return nil
}

func checkRootSchema(api string, text json.RawMessage) error {
	var root schema
	if err := json.Unmarshal(text, &root); err != nil {
		return err
	}
	if root.AnyOf != nil || root.OneOf != nil || root.AllOf != nil {
		return errors.New("anyOf, oneOf and allOf may not be at the root")
	}
	if err := root.check("#"); err != nil {
		return err
	}
	mayOmitType := api == apiChat || api == apiResponses
	if !root.is("object") && (root.Type != nil || !mayOmitType) {
		return errors.New(`the root must have the type "object"`)
	}
	return nil
}

// schema holds the keywords of JSON Schema that have rules, or that lead to other schemas.
type schema struct {
	Type json.RawMessage `json:"type"`

	Properties           map[string]schema `json:"properties"`
	PatternProperties    map[string]schema `json:"patternProperties"`
	DependentSchemas     map[string]schema `json:"dependentSchemas"`
	Defs                 map[string]schema `json:"$defs"`
	Definitions          map[string]schema `json:"definitions"`
	AdditionalProperties schemas           `json:"additionalProperties"`
	Items                schemas           `json:"items"`
	PrefixItems          schemas           `json:"prefixItems"`
	Contains             schemas           `json:"contains"`
	AnyOf                schemas           `json:"anyOf"`
	OneOf                schemas           `json:"oneOf"`
	AllOf                schemas           `json:"allOf"`
	Not                  schemas           `json:"not"`
	If                   schemas           `json:"if"`
	Then                 schemas           `json:"then"`
	Else                 schemas           `json:"else"`
}

// UnmarshalJSON also reads true and false, which are schemas without keywords.
func (s *schema) UnmarshalJSON(data []byte) error {
	if data[0] == 't' || data[0] == 'f' {
		return nil
	}
	type keywords schema
	return json.Unmarshal(data, (*keywords)(s))
}

// schemas is the value of a keyword that takes one schema or a list of them.
type schemas []schema

func (s *schemas) UnmarshalJSON(data []byte) error {
	if data[0] == '[' || data[0] == 'n' {
		return json.Unmarshal(data, (*[]schema)(s))
	}
	*s = make(schemas, 1)
	return (*s)[0].UnmarshalJSON(data)
}

func (s schema) is(kind string) bool { return string(s.Type) == `"`+kind+`"` }

// check walks the schema. path says where it is, for the error.
func (s schema) check(path string) error {
	switch {
	case s.Type != nil && s.Type[0] != '"':
		return fmt.Errorf("%s has the type %s, which is not a single name", path, s.Type)
	case s.is("object") && s.Properties == nil:
		return fmt.Errorf("%s is an object without properties", path)
	case s.is("array") && s.Items == nil:
		return fmt.Errorf("%s is an array without items", path)
	}
	for _, named := range []map[string]schema{s.Properties, s.PatternProperties, s.DependentSchemas, s.Defs, s.Definitions} {
		if len(named) == 0 {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(named)) {
			if err := named[name].check(path + "/" + name); err != nil {
				return err
			}
		}
	}
	unnamed := slices.Concat(s.AdditionalProperties, s.Items, s.PrefixItems, s.Contains, s.AnyOf, s.OneOf, s.AllOf, s.Not, s.If, s.Then, s.Else)
	for _, inner := range unnamed {
		if err := inner.check(path + "/*"); err != nil {
			return err
		}
	}
	return nil
}
