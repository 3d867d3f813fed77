package model

import (
	"fmt"
	"net/http"
)

var geminiStatuses = map[int]string{
	http.StatusBadRequest:          "INVALID_ARGUMENT",
	http.StatusUnauthorized:        "UNAUTHENTICATED",
	http.StatusForbidden:           "PERMISSION_DENIED",
	http.StatusNotFound:            "NOT_FOUND",
	http.StatusPreconditionFailed:  "FAILED_PRECONDITION",
	http.StatusTooManyRequests:     "RESOURCE_EXHAUSTED",
	http.StatusInternalServerError: "INTERNAL",
	http.StatusServiceUnavailable:  "UNAVAILABLE",
	http.StatusGatewayTimeout:      "DEADLINE_EXCEEDED",
}

type geminiError struct {
	Error struct {
		Code    int            `json:"code"`
		Message string         `json:"message"`
		Status  string         `json:"status"`
		Details []geminiDetail `json:"details,omitempty"`
	} `json:"error"`
}

// geminiDetail is a QuotaFailure or a RetryInfo.
type geminiDetail struct {
	Type       string           `json:"@type"`
	Violations []quotaViolation `json:"violations,omitempty"`
	RetryDelay string           `json:"retryDelay,omitempty"`
}

type quotaViolation struct {
	QuotaID string `json:"quotaId"`
}

func (*geminiExchange) overflow(tokens, window int) string {
	return fmt.Sprintf("The input token count (%d) exceeds the maximum number of tokens allowed (%d).", tokens, window)
}

func (*geminiExchange) writeError(w http.ResponseWriter, reply Reply) {
	// A spent quota and a rate limit differ only in the period that the quota's id names.
	quota := "GenerateRequestsPerMinutePerProjectPerModel"
	if reply.Code == codeQuota {
		reply.Status = http.StatusTooManyRequests
		quota = "GenerateRequestsPerDayPerProjectPerModel"
	}

	var body geminiError
	body.Error.Code = reply.Status
	body.Error.Message = reply.errorText()
	body.Error.Status = errorName(geminiStatuses, reply)
	if reply.Status == http.StatusTooManyRequests {
		failure := geminiDetail{Type: "type.googleapis.com/google.rpc.QuotaFailure", Violations: []quotaViolation{{QuotaID: quota}}}
		body.Error.Details = append(body.Error.Details, failure)
	}
	if reply.RetryAfter > 0 {
		retry := geminiDetail{Type: "type.googleapis.com/google.rpc.RetryInfo", RetryDelay: fmt.Sprintf("%ds", reply.retrySeconds())}
		body.Error.Details = append(body.Error.Details, retry)
	}
	writeJSON(w, reply.Status, body)
}
