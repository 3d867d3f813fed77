package schema

import (
	"errors"
	"time"
)

// meterFormat is a "format" that the translator gives to every subschema. The library cannot be
// interrupted, and forty choices that each refer twice to the next would keep it busy for days.
// But it checks a format before it descends, so a format can count steps and call a halt.
const meterFormat = "reckon-meter"

const (
	// baseSteps are allowed for any value, and stepsPerByte more for each of its bytes.
	baseSteps    = 100_000
	stepsPerByte = 2
	// maxTime catches steps that are slow. It applies only after untimedSteps, so that a worker
	// that was paused does not refuse an ordinary call.
	maxTime      = 2 * time.Second
	untimedSteps = 500
	// timePerByte is added, so that a busy machine does not refuse a large and plain value.
	timePerByte = 100 * time.Microsecond
)

var errTooCostly = errors.New("it takes too long to check against the schema; send something smaller or less deeply nested")

// meter limits the work on one value.
type meter struct {
	steps    int
	maxSteps int
	deadline time.Time
	spent    bool
}

func newMeter(valueBytes int) meter {
	allowed := maxTime + time.Duration(valueBytes)*timePerByte
	return meter{maxSteps: baseSteps + stepsPerByte*valueBytes, deadline: time.Now().Add(allowed)}
}

// step returns errTooCostly once the work must stop.
func (m *meter) step(count int) error {
	m.steps += count
	m.spent = m.spent || m.steps > m.maxSteps || m.steps > untimedSteps && time.Now().After(m.deadline)
	if m.spent {
		return errTooCostly
	}
	return nil
}
