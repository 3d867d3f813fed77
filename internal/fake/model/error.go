package model

import (
	"cmp"
	"math"
	"net/http"
	"strconv"
)

// The values of [Reply.Code] that every API has words for.
const (
	codeOverflow = "context_length_exceeded"
	codeQuota    = "insufficient_quota"
)

func (r Reply) errorText() string { return cmp.Or(r.Text, http.StatusText(r.Status), "Error") }

func (r Reply) retrySeconds() int { return int(math.Ceil(r.RetryAfter.Seconds())) }

func setRetryAfter(w http.ResponseWriter, reply Reply) {
	if reply.RetryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(reply.retrySeconds()))
	}
}

// errorName picks from a provider's names, which must include those for 400 and 500: the reply's
// code if it is among them, or else the nearest to the reply's status.
func errorName(names map[int]string, reply Reply) string {
	for _, name := range names {
		if name == reply.Code {
			return name
		}
	}
	if name, ok := names[reply.Status]; ok {
		return name
	}
	if reply.Status >= http.StatusInternalServerError {
		return names[http.StatusInternalServerError]
	}
	return names[http.StatusBadRequest]
}
