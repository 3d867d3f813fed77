package outbound

import (
	"net/http"
	"strconv"
	"time"
)

// MaxRetryAfter is the longest pause that a server is believed about.
const MaxRetryAfter = 24 * time.Hour

// RetryAfter returns how long a response asks its client to wait, or zero.
func RetryAfter(header http.Header) time.Duration {
	var seconds float64
	if ms, err := strconv.ParseFloat(header.Get("Retry-After-Ms"), 64); err == nil && ms > 0 {
		seconds = ms / 1000
	} else if s, err := strconv.ParseFloat(header.Get("Retry-After"), 64); err == nil && s > 0 {
		seconds = s
	} else if at, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		seconds = max(time.Until(at).Seconds(), 0)
	}
	return time.Duration(min(seconds, MaxRetryAfter.Seconds()) * float64(time.Second))
}
