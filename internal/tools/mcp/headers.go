package mcp

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"math"
	"net/http"
	"strconv"
	"strings"
)

// Under protocol 2026-07-28 a call repeats in headers the arguments that its tool's schema marks.
// The SDK does that only for a tool in its cache, which is empty while a listing is under way.

// markedSchema is the part of a schema that names such headers.
type markedSchema struct {
	Header     string                     `json:"x-mcp-header"`
	Properties map[string]json.RawMessage `json:"properties"`
}

func paramHeaders(schema, arguments json.RawMessage) http.Header {
	headers := http.Header{}
	addParamHeaders(headers, schema, arguments)
	return headers
}

func addParamHeaders(headers http.Header, schema, value json.RawMessage) {
	var marked markedSchema
	if !bytes.Contains(schema, []byte("x-mcp-header")) || json.Unmarshal(schema, &marked) != nil {
		return
	}
	if text, fits := headerValue(value); fits && marked.Header != "" {
		headers.Set("Mcp-Param-"+marked.Header, text)
	}
	fields, _ := fieldsOf(value) // what is no object has none
	for name, field := range fields {
		addParamHeaders(headers, marked.Properties[name], field)
	}
}

// headerValue takes a string, a boolean, or an integer that a float64 holds exactly.
func headerValue(encoded json.RawMessage) (text string, fits bool) {
	value, _ := decode(encoded)
	switch value := value.(type) {
	case bool:
		return strconv.FormatBool(value), true
	case json.Number:
		number, err := value.Float64()
		return strconv.FormatInt(int64(number), 10), err == nil && number == math.Trunc(number) && math.Abs(number) < 1<<53
	case string:
		return headerText(value), true
	}
	return "", false
}

// headerText encodes a text that HTTP would refuse or trim, or that looks encoded.
func headerText(text string) string {
	const (
		prefix = "=?base64?"
		suffix = "?="
	)
	isPlain := text == strings.TrimSpace(text) && !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
	looksEncoded := strings.HasPrefix(text, prefix) && strings.HasSuffix(text, suffix)
	if isPlain && !looksEncoded {
		return text
	}
	return prefix + base64.StdEncoding.EncodeToString([]byte(text)) + suffix
}
