// Package plainjson measures and writes JSON without the escapes that JSON does not need.
//
// Encoders differ in what they escape: Go's writes "<" as the six bytes \u003c, and Python's does
// the same to "é". A limit that counted those would depend on the sender's language, and text that
// is within it could outgrow Temporal's limit on a payload.
package plainjson

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"unicode/utf16"
	"unicode/utf8"
)

// escapeBytes is the length of an escape such as \u003c.
const escapeBytes = 6

// Marshal is [json.Marshal] followed by [Unescape].
func Marshal[T any](value T) ([]byte, error) {
	encoded, err := json.Marshal(value)
	return Unescape(encoded), err
}

// Size is the length of data after [Unescape].
func Size(data []byte) int { return len(Unescape(data)) }

// Unescape replaces each \u escape with its character, where a string may hold that as it is.
// Valid JSON keeps its meaning. The result may share memory with data.
func Unescape(data []byte) []byte {
	if !bytes.Contains(data, []byte(`\u`)) {
		return data
	}
	plain := make([]byte, 0, len(data))
	inString := false
	for len(data) > 0 {
		taken := 1
		switch {
		case data[0] == '"':
			inString = !inString
		case data[0] == '\\' && inString:
			if char, length := needlessEscape(data); length > 0 {
				plain = utf8.AppendRune(plain, char)
				data = data[length:]
				continue
			}
			if bytes.HasPrefix(data, []byte(`\u`)) && codeUnit(data) < 0 {
				// What follows could complete this broken escape, and make the text valid.
				return append(plain, data...)
			}
			// The escape is kept whole, so that \" ends no string and \\ starts no escape.
			taken = min(2, len(data))
		}
		plain = append(plain, data[:taken]...)
		data = data[taken:]
	}
	return plain
}

// needlessEscape reads the escape that data starts with. The length is 0 if it must stay.
func needlessEscape(data []byte) (char rune, length int) {
	char = codeUnit(data)
	if char < ' ' || char == '"' || char == '\\' {
		return 0, 0
	}
	if !utf16.IsSurrogate(char) {
		return char, escapeBytes
	}
	char = utf16.DecodeRune(char, codeUnit(data[escapeBytes:]))
	if char == utf8.RuneError {
		return 0, 0
	}
	return char, 2 * escapeBytes
}

// codeUnit returns -1 unless data starts with a \u escape.
func codeUnit(data []byte) rune {
	if len(data) < escapeBytes || data[0] != '\\' || data[1] != 'u' {
		return -1
	}
	var unit [2]byte
	if _, err := hex.Decode(unit[:], data[2:escapeBytes]); err != nil {
		return -1
	}
	return rune(unit[0])<<8 | rune(unit[1])
}
