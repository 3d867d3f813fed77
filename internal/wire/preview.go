package wire

import (
	"encoding/json"

	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/text/redact"
)

// A preview is for people who read a history. These limits, in bytes of a payload, keep a round under 4 KiB.
const (
	previewArguments = 480
	previewResult    = 280
	previewReply     = 200
)

// CallPreview shows what a call was given, and what came of it.
type CallPreview struct {
	Arguments  json.RawMessage `json:"arguments,omitempty"`
	Result     string          `json:"result"`
	Failed     bool            `json:"failed,omitempty"`
	ApprovedBy string          `json:"approved_by,omitempty"`
}

// PreviewArguments cuts arguments to size, with clean applied to their strings.
func PreviewArguments(arguments []byte, clean func(string) string) json.RawMessage {
	for limit := previewArguments; ; limit = limit * 3 / 4 {
		shown, _ := redact.JSON(arguments, clean, limit)
		if payloadSize(shown) <= previewArguments {
			return shown
		}
	}
}

// PreviewResult cuts a call's result to size.
func PreviewResult(result string) string { return clipForPayload(result, previewResult) }

// PreviewReply cuts a model's text to size.
func PreviewReply(reply string) string { return clipForPayload(reply, previewReply) }

// clipForPayload goes by the size of s as JSON, in which a character can take six bytes.
func clipForPayload(s string, limit int) string {
	s = text.Clip(s, limit)
	for over := payloadSize(s) - limit; over > len(`""`); over = payloadSize(s) - limit {
		s = text.Clip(s, len(s)-1-over/6)
	}
	return s
}

func payloadSize[T string | json.RawMessage](value T) int {
	encoded, _ := json.Marshal(value) // the JSON is valid, and a string always encodes
	return len(encoded)
}
