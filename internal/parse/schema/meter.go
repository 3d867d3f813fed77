package schema

import (
	"errors"
	"math/bits"
	"runtime"
	"strconv"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

const (
	// baseSteps are allowed for any value, and stepsPerByte more for each of its bytes. A step is
	// a visit to a subschema.
	baseSteps    = 100_000
	stepsPerByte = 2
	// maxFaults bounds memory. A visit is charged for every fault that it could record without
	// a further visit, since the library keeps them all.
	maxFaults = 2_000_000
	// maxTime catches steps that are slow.
	maxTime = 2 * time.Second
	// timePerByte is added, so that a busy machine does not refuse a large and plain value.
	timePerByte = 8 * time.Microsecond
	// maxFrames bounds the stack, which a chain of references deepens at each level of the value.
	// No recover can catch an overflow.
	maxFrames = 20_000
)

var errTooCostly = errors.New("it takes too long to check against the schema; send something smaller or less deeply nested")

// meter limits the work on one value. The library cannot be interrupted, and forty choices that
// each refer twice to the next would keep it busy for days. But it checks a "format" before it
// descends, so the translator gives one to every subschema, and that calls the meter. The meter
// stops the work with a panic, since after an error the library would go on with the next part.
type meter struct {
	steps    int
	maxSteps int
	faults   int

	allowed  time.Duration
	began    time.Time
	lastTick time.Duration
	// longestGap is not counted, so that a worker that was paused does not refuse an ordinary call.
	longestGap time.Duration
}

// halt is the panic with which a meter stops the work.
type halt struct{}

// run starts the meter afresh, and returns errTooCostly if it stops the work.
func (m *meter) run(valueBytes int, work func() error) (err error) {
	*m = meter{
		maxSteps: baseSteps + stepsPerByte*valueBytes,
		allowed:  maxTime + time.Duration(valueBytes)*timePerByte,
		began:    time.Now(),
	}
	defer func() {
		switch cause := recover(); cause {
		case nil:
		case halt{}:
			err = errTooCostly
		default:
			panic(cause)
		}
	}()
	return work()
}

func (m *meter) step(count int) {
	const stackCheckEvery = 1024
	checkStack := m.steps/stackCheckEvery != (m.steps+count)/stackCheckEvery
	m.steps += count
	var frame [1]uintptr
	if m.steps > m.maxSteps || checkStack && runtime.Callers(maxFrames, frame[:]) > 0 {
		panic(halt{})
	}
	m.tick()
}

// tick looks only at the time. It is for loops whose turns are too cheap to count as steps.
func (m *meter) tick() {
	now := time.Since(m.began)
	m.longestGap = max(m.longestGap, now-m.lastTick)
	m.lastTick = now
	if now-m.longestGap > m.allowed {
		panic(halt{})
	}
}

// meterFormat names the format of a subschema that has about so many choices and required names.
func meterFormat(width int) string { return "reckon-meter-" + strconv.Itoa(bits.Len(uint(width))) }

// attach has a compiler's schemas call the meter.
func (m *meter) attach(compiler *jsonschema.Compiler) {
	compiler.AssertFormat()
	for width := 0; width <= MaxBytes; width = max(2*width, 1) {
		compiler.RegisterFormat(&jsonschema.Format{Name: meterFormat(width), Validate: func(v any) error {
			m.visit(width, v)
			return nil
		}})
	}
}

func (m *meter) visit(width int, v any) {
	m.faults += width
	switch v := v.(type) {
	case []any:
		m.faults += len(v)
	case map[string]any:
		m.faults += len(v)
	}
	if m.faults > maxFaults {
		panic(halt{})
	}
	m.step(1)
}
