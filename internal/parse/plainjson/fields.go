package plainjson

import (
	"bytes"
	"encoding/json"
)

// Field is a member of a JSON object.
type Field struct {
	Name string
	// Value is as it is written. Text is that too, but for a string, which it has as a shell or a file would get it.
	Value json.RawMessage
	Text  string
}

// IsString reports whether the value is one.
func (f Field) IsString() bool { return f.Value[0] == '"' }

// Fields returns an object's members in their order, repeats included. It is not ok for any other data.
func Fields(data []byte) (fields []Field, ok bool) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	first, err := decoder.Token()
	if err != nil || first != json.Delim('{') || !json.Valid(data) {
		return nil, false
	}
	for decoder.More() {
		// The object is valid, so nothing here can fail.
		name, _ := decoder.Token()
		field := Field{Name: name.(string)}
		_ = decoder.Decode(&field.Value)
		field.Text = string(Unescape(field.Value))
		if field.IsString() {
			_ = json.Unmarshal(field.Value, &field.Text)
		}
		fields = append(fields, field)
	}
	return fields, true
}
