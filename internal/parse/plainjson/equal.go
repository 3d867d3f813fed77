package plainjson

import (
	"bytes"
	"encoding/json"
)

// Canonical returns JSON with its keys sorted, no spaces and no needless escapes. Numbers stay as
// they are written. What is not JSON is returned as it is.
func Canonical(data []byte) []byte {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var tree any
	if !json.Valid(data) || decoder.Decode(&tree) != nil {
		return data
	}
	return Unescape(Must(tree))
}

// Equal reports whether two texts are the same JSON, however each is laid out.
func Equal(a, b []byte) bool { return bytes.Equal(Canonical(a), Canonical(b)) }
