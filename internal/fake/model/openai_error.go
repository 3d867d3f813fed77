package model

import (
	"cmp"
	"fmt"
	"net/http"
)

// openAIErrors is the part of an [exchange] that Chat Completions and Responses share.
type openAIErrors struct{}

type openAIError struct {
	Error struct {
		Message string `json:"message"`
		Type    string `json:"type"`
		Code    string `json:"code"`
	} `json:"error"`
}

func (openAIErrors) overflow(tokens, window int) string {
	return fmt.Sprintf("This model's maximum context length is %d tokens. However, your messages resulted in %d tokens.", window, tokens)
}

func (openAIErrors) writeError(w http.ResponseWriter, reply Reply) {
	var body openAIError
	body.Error.Message = reply.errorText()
	body.Error.Type = cmp.Or(reply.Code, "invalid_request_error")
	body.Error.Code = reply.Code
	setRetryAfter(w, reply)
	writeJSON(w, reply.Status, body)
}
