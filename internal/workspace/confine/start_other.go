//go:build !linux || !(amd64 || arm64)

package confine

import (
	"errors"
	"os"
)

// Unsupported returns why this host cannot enforce a [Policy], or "".
func Unsupported() string { return "confinement needs Linux on amd64 or arm64" }

// BestIsolation returns the most useful [Isolation] that this process is allowed.
func BestIsolation() Isolation { return NoSockets }

// Start always fails here.
func Start(Policy, Program, *os.File) (*os.Process, error) { return nil, errors.New(Unsupported()) }
