package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
)

// Ctrl-C is a person's wish to stop the work, and SIGTERM only a request that the process leave.
var (
	errInterrupted = errors.New("interrupted")
	errTerminated  = errors.New("terminated")
)

// abortOnSignal gives the first signal to abort. A second one ends the process at once.
func abortOnSignal(abort context.CancelCauseFunc) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		cause := errTerminated
		if <-signals == os.Interrupt {
			cause = errInterrupted
		}
		signal.Stop(signals)
		abort(cause)
	}()
}
