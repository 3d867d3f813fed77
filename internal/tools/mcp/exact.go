package mcp

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// The SDK reads each number of a result's structured content as a float64, which turns a long id
// into another. Such content passes through the SDK as a string that begins with exactMark.
const exactMark = "\x00exact "

// longNumber matches each number that a float64 may not hold, and some text that is none.
var longNumber = regexp.MustCompile(`[0-9.]{16}`)

// quoteLongNumbers returns a reply, or a batch of them, ready for [unquoteLongNumbers]. It returns
// anything else as it is.
func quoteLongNumbers(message []byte) []byte {
	const field = "structuredContent"
	if !bytes.Contains(message, []byte(field)) {
		return message
	}
	var batch []json.RawMessage
	if json.Unmarshal(message, &batch) == nil {
		for i, item := range batch {
			batch[i] = quoteLongNumbers(item)
		}
		return encode(batch)
	}
	var reply, result map[string]json.RawMessage
	if json.Unmarshal(message, &reply) != nil || json.Unmarshal(reply["result"], &result) != nil || !longNumber.Match(result[field]) {
		return message
	}
	result[field] = encode(exactMark + string(result[field]))
	reply["result"] = encode(result)
	return encode(reply)
}

func unquoteLongNumbers(result *sdk.CallToolResult) {
	text, _ := result.StructuredContent.(string)
	quoted, isMarked := strings.CutPrefix(text, exactMark)
	if value, isJSON := decode([]byte(quoted)); isMarked && isJSON {
		result.StructuredContent = value
	}
}
