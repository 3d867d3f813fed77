package model

import (
	"fmt"
	"net/http"
	"strings"
)

const statusOverloaded = 529

var anthropicErrorTypes = map[int]string{
	http.StatusBadRequest:            "invalid_request_error",
	http.StatusUnauthorized:          "authentication_error",
	http.StatusPaymentRequired:       "billing_error",
	http.StatusForbidden:             "permission_error",
	http.StatusNotFound:              "not_found_error",
	http.StatusRequestEntityTooLarge: "request_too_large",
	http.StatusTooManyRequests:       "rate_limit_error",
	http.StatusInternalServerError:   "api_error",
	http.StatusGatewayTimeout:        "timeout_error",
	statusOverloaded:                 "overloaded_error",
}

type anthropicError struct {
	Type  string `json:"type"`
	Error struct {
		Type    string `json:"type"`
		Message string `json:"message"`
	} `json:"error"`
}

func (e *anthropicExchange) overflow(tokens, window int) string {
	if e.cloud == bedrock {
		return "Input is too long for requested model."
	}
	return fmt.Sprintf("prompt is too long: %d tokens > %d maximum", tokens, window)
}

func (e *anthropicExchange) writeError(w http.ResponseWriter, reply Reply) {
	setRetryAfter(w, reply)
	if e.cloud == bedrock {
		writeBedrockError(w, reply)
		return
	}
	if reply.Code == codeQuota {
		reply.Status = http.StatusBadRequest
		reply.Text = strings.TrimSpace("Your credit balance is too low to access the Anthropic API. " + reply.Text)
	}
	body := anthropicError{Type: "error"}
	body.Error.Type = errorName(anthropicErrorTypes, reply)
	body.Error.Message = reply.errorText()
	writeJSON(w, reply.Status, body)
}
