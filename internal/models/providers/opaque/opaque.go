// Package opaque keeps what must go back to a provider with its reply: reasoning and signatures.
package opaque

import "encoding/json"

// Read returns the zero value for what it cannot read: better a request without its reasoning
// than a conversation that can never go on.
func Read[T any](stored json.RawMessage) T {
	var value, zero T
	if len(stored) > 0 && json.Unmarshal(stored, &value) != nil {
		return zero
	}
	return value
}

// Write returns nil if there is nothing to keep.
func Write[T any](value T) json.RawMessage {
	stored, err := json.Marshal(value)
	if err != nil || string(stored) == "{}" {
		return nil
	}
	return stored
}

// Split cuts a reply's text back into the pieces in which it came between signed parts. Only
// their lengths are kept with the signatures, because the text may be redacted or trimmed later.
// If it has been, the first piece gets all of it.
func Split(text string, lengths []int) []string {
	total := 0
	for _, length := range lengths {
		total += length
	}
	pieces := make([]string, len(lengths))
	for i, length := range lengths {
		if total != len(text) {
			pieces[0] = text
			break
		}
		pieces[i] = text[:length]
		text = text[length:]
		total -= length
	}
	return pieces
}
