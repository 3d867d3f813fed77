package agent

import (
	"fmt"
	"time"
)

// Duration is a [time.Duration] that is written as a string such as "10m".
type Duration time.Duration

// MarshalText implements [encoding.TextMarshaler].
func (d Duration) MarshalText() ([]byte, error) {
	return []byte(time.Duration(d).String()), nil
}

// UnmarshalText implements [encoding.TextUnmarshaler]. It refuses negative durations.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if err != nil || parsed < 0 {
		return fmt.Errorf(`%q is not a duration such as "90s" or "10m"`, text)
	}
	*d = Duration(parsed)
	return nil
}
