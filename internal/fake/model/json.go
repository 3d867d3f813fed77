package model

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// encode panics on a value that JSON cannot hold, which only a script can supply: a cost of NaN.
func encode[T any](value T) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Sprintf("the scripted model cannot encode a %T: %v", value, err))
	}
	return data
}

// decodeStrictly refuses a field that T lacks, as Anthropic and Gemini do.
func decodeStrictly[T any](data []byte, into *T) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return err
	}
	if len(bytes.TrimSpace(data[decoder.InputOffset():])) > 0 {
		return errors.New("there is more after the JSON value")
	}
	return nil
}

func isObject(s string) bool {
	return strings.HasPrefix(strings.TrimSpace(s), "{") && json.Valid([]byte(s))
}

// hasNUL reports whether any string in a JSON text holds a NUL, without decoding the text.
func hasNUL(text []byte) bool {
	escape := []byte(`\u0000`)
	for {
		before, after, found := bytes.Cut(text, escape)
		if !found {
			return false
		}
		// After an odd number of backslashes, the escape's own backslash is itself escaped.
		backslashes := len(before) - len(bytes.TrimRight(before, `\`))
		if backslashes%2 == 0 {
			return true
		}
		text = after
	}
}

func writeJSON[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(append(encode(body), '\n')) // It fails only if the client has gone.
}
