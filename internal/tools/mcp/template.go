package mcp

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
)

// A template is JSON in which a string that is one of these stands for a part of the call.
const (
	keyReference      = "$key"
	argumentReference = "$arguments."
)

// decode reads one JSON value, and keeps its numbers exact.
func decode(encoded []byte) (value any, ok bool) {
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	ok = json.Valid(encoded) && decoder.Decode(&value) == nil
	return value, ok
}

// expand returns a template's value, with what resolve gives for each reference. What a reference
// brings in is not searched for more, since the model wrote it.
func expand(template json.RawMessage, resolve func(reference string) (json.RawMessage, error)) (any, error) {
	value, ok := decode(template)
	if !ok {
		return nil, fmt.Errorf("%.100q is not JSON", template)
	}
	return substitute(value, resolve)
}

func substitute(value any, resolve func(string) (json.RawMessage, error)) (_ any, err error) {
	switch value := value.(type) {
	case map[string]any:
		for name, field := range value {
			value[name], err = substitute(field, resolve)
			if err != nil {
				return nil, err
			}
		}
	case []any:
		for i, item := range value {
			value[i], err = substitute(item, resolve)
			if err != nil {
				return nil, err
			}
		}
	case string:
		switch {
		case strings.HasPrefix(value, "$$"):
			return value[1:], nil
		case value == keyReference, strings.HasPrefix(value, argumentReference):
			return resolve(value)
		case strings.HasPrefix(value, "$"):
			return nil, fmt.Errorf("%q is neither $key nor $arguments.NAME; write $$ for a $ that begins a text", value)
		}
	}
	return value, nil
}

// references returns those that the templates make. It skips a template that is left out.
func references(templates ...json.RawMessage) ([]string, error) {
	var found []string
	note := func(reference string) (json.RawMessage, error) {
		found = append(found, reference)
		return nil, nil
	}
	for _, template := range templates {
		if isAbsent(template) {
			continue
		}
		if _, err := expand(template, note); err != nil {
			return nil, err
		}
	}
	slices.Sort(found)
	return found, nil
}

func isAbsent(template json.RawMessage) bool { return len(template) == 0 || string(template) == "null" }

// fits reports whether an answer has all that an expanded template has: each field of an object,
// and each item of an array somewhere in it. An empty array fits only an empty one. What a
// reference brought in must be there exactly, or the model could choose a value that fits anything.
func fits(pattern, answer any) bool {
	switch pattern := pattern.(type) {
	case map[string]any:
		fields, ok := answer.(map[string]any)
		for name, want := range pattern {
			if got, has := fields[name]; !has || !fits(want, got) {
				return false
			}
		}
		return ok
	case []any:
		items, ok := answer.([]any)
		for _, want := range pattern {
			if !slices.ContainsFunc(items, func(got any) bool { return fits(want, got) }) {
				return false
			}
		}
		return ok && (len(pattern) > 0 || len(items) == 0)
	case json.RawMessage:
		want, ok := decode(pattern)
		return ok && equal(want, answer)
	}
	return equal(pattern, answer)
}

func equal(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		fields, ok := b.(map[string]any)
		for name, field := range a {
			if other, has := fields[name]; !has || !equal(field, other) {
				return false
			}
		}
		return ok && len(fields) == len(a)
	case []any:
		items, ok := b.([]any)
		return ok && slices.EqualFunc(a, items, equal)
	case json.Number:
		other, ok := b.(json.Number)
		return ok && sameNumber(a, other)
	}
	return a == b
}

// sameNumber takes 5 for 5.0, but not one long id for another that rounds to the same float.
func sameNumber(a, b json.Number) bool {
	x, errX := a.Float64()
	y, errY := b.Float64()
	return a == b || errX == nil && errY == nil && x == y && math.Abs(x) < 1<<53
}
