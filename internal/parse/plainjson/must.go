package plainjson

import "encoding/json"

// Must is [json.Marshal] for a value of a type that always encodes.
func Must[T any](value T) json.RawMessage {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return encoded
}
