package policy

import "time"

// ModelRetry says whether a model call that has failed so many times in a row is tried again,
// and after what pause. The provider's own figure, if it gave one, is honoured.
//
// Deprecated: Workers go by [Outage], which also knows of fallbacks.
func ModelRetry(failures int, rateLimited bool, asked time.Duration) (pause time.Duration, again bool) {
	tries := 6
	if rateLimited {
		tries = 10
	}
	pause = asked
	if asked <= 0 {
		pause = min(500*time.Millisecond<<min(failures-1, 7), time.Minute)
	}
	return pause, failures < tries
}
