//go:build !crashpoints

// Package crashpoint marks the moments at which the crash tests stop a worker. Without the
// build tag crashpoints, as in every release, it does nothing.
package crashpoint

import "context"

// Built reports whether this binary has crash points.
const Built = false

// At marks a moment.
func At(string) {}

// Pass marks a moment at which a simulation may hold the caller back, or make it fail.
func Pass(context.Context, string) error { return nil }

// Mutated reports whether a test has asked for a guard to be taken out.
func Mutated(string) bool { return false }
