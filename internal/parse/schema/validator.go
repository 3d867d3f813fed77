package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/reckon/reckon/internal/parse/regex"
)

// Validator holds values to one schema. It is safe for concurrent use.
type Validator struct {
	compiled *jsonschema.Schema
	// translated is what was compiled. Errors name its parts.
	translated document

	// mutex guards meter, which the compiled schema calls.
	mutex sync.Mutex
	meter meter
}

// Compile prepares a schema whose author can be told what is wrong with it. It reads drafts 4 to
// 2020-12, whatever "$schema" says, and opens no file or address. "format" is not checked.
//
// It refuses a schema with a keyword that cannot be enforced, such as a reference to another
// document or a pattern that Go's engine cannot run. It also refuses one that is over 1 MiB, is
// nested more than 128 levels deep or has more than 10,000 subschemas, or whose patterns are too large.
func Compile(schema json.RawMessage) (*Validator, error) {
	root, err := parseSchema(schema)
	if err != nil {
		return nil, err
	}
	t := newTranslator(root)
	translated, err := t.translate()
	if err != nil {
		return nil, err
	}
	if t.flaw != nil {
		return nil, t.flaw
	}
	return build(translated, t.patterns)
}

// CompileLenient prepares a schema that must be used as it is, such as an MCP server's. Where
// [Compile] would refuse it, the validator checks what it can, and leaves the rest to the server.
// At the least it demands an object.
func CompileLenient(schema json.RawMessage) *Validator {
	if v, err := Compile(schema); err == nil {
		return v
	}
	if v, err := compileLoosely(schema); err == nil {
		return v
	}
	v, err := Compile(json.RawMessage(noParameters))
	if err != nil {
		panic(err)
	}
	return v
}

func compileLoosely(schema json.RawMessage) (*Validator, error) {
	root, err := parseSchema(schema)
	if err != nil {
		return nil, err
	}
	t := newTranslator(root)
	t.loose = true
	translated, err := t.translate()
	if err != nil {
		return nil, err
	}
	translated.add("type", newString(string(kindObject)))
	return build(translated, t.patterns)
}

func build(translated *value, patterns map[string]*regex.Regexp) (*Validator, error) {
	const address = "reckon:///schema"
	v := &Validator{translated: newDocument(translated)}
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft2020)
	// The default loader reads files. This one knows no scheme.
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	compiler.UseRegexpEngine(patternEngine(patterns, &v.meter))
	v.meter.attach(compiler)
	err := compiler.AddResource(address, translated.plain())
	if err != nil {
		return nil, err
	}
	v.compiled, err = compiler.Compile(address)
	if err != nil {
		return nil, err
	}
	return v, nil
}

// Check returns nil if data matches the schema, and otherwise says in a few words what to fix.
//
// It also refuses a key that comes twice in one object, or that differs only by case from a
// declared one. Programs disagree on what those mean, so a permission rule could judge one value
// and the tool act on another.
func (v *Validator) Check(data []byte) error {
	parsed, err := parse(data)
	if err != nil {
		return err
	}
	if hasHugeNumber(parsed) {
		return fmt.Errorf("a number has more than %d digits", maxDigits)
	}
	v.mutex.Lock()
	defer v.mutex.Unlock()
	err = v.meter.run(len(data), func() error { return checkKeys(&v.meter, parsed, nil, []*jsonschema.Schema{v.compiled}) })
	if err != nil {
		return err
	}
	err = v.meter.run(len(data), func() error { return v.compiled.Validate(parsed.plain()) })
	failure, failed := errors.AsType[*jsonschema.ValidationError](err)
	if !failed {
		return err
	}
	e := explainer{schema: v.translated, data: newDocument(parsed), work: &v.meter}
	err = v.meter.run(len(data), func() error { return e.explain(failure) })
	if errors.Is(err, errTooCostly) {
		return errors.New("it does not match the schema, in too many ways to list")
	}
	return err
}
