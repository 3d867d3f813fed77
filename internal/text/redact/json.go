package redact

import (
	"bytes"
	"encoding/json"

	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/text"
)

const (
	// maxDepth leaves room for whatever wraps a value, below the depth at which decoders give up.
	maxDepth = 64
	// shortestString is the least to which a string is cut before the value's shape is given up.
	shortestString = 32
	// mostEscaped is the most bytes that JSON takes for one of a string.
	mostEscaped = 6
)

// JSON returns data as valid JSON of at most limit bytes, with clean applied to each string. To fit,
// long strings lose their middles. What is not JSON, or still does not fit, becomes one string.
func JSON(data []byte, clean func(string) string, limit int) (shown json.RawMessage, truncated bool) {
	var compact bytes.Buffer
	if json.Compact(&compact, data) != nil {
		return asString(clean(string(data)), limit)
	}
	cleaned := mapStrings(compact.Bytes(), clean)
	// A secret that is still there is not inside a string: it is a number, say.
	if whole := clean(string(cleaned)); whole != string(cleaned) || plainjson.Depth(cleaned) > maxDepth {
		return asString(whole, limit)
	}
	if len(cleaned) <= limit {
		return cleaned, false
	}
	for longest := limit / 2; longest >= shortestString; longest /= 2 {
		cut := mapStrings(cleaned, func(s string) string { return text.Ends(s, longest) })
		if len(cut) <= limit {
			return cut, true
		}
	}
	return asString(string(cleaned), limit)
}

func asString(s string, limit int) (shown json.RawMessage, truncated bool) {
	if whole := plainjson.Must(s); len(whole) <= limit {
		return whole, false
	}
	return plainjson.Must(text.Clip(s, limit/mostEscaped-1)), true
}

// mapStrings changes each string of valid JSON, keys included, and leaves the rest as it is written.
func mapStrings(data []byte, change func(string) string) []byte {
	var out []byte
	for {
		start := bytes.IndexByte(data, '"')
		if start < 0 {
			return append(out, data...)
		}
		end := start + 1
		for data[end] != '"' {
			if data[end] == '\\' {
				end++
			}
			end++
		}
		var s string
		_ = json.Unmarshal(data[start:end+1], &s) // the JSON is valid
		out = append(out, data[:start]...)
		out = append(out, plainjson.Must(change(s))...)
		data = data[end+1:]
	}
}
