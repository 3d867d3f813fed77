//go:build !crashpoints

// Package crashpoint marks the moments at which the crash tests stop a worker. Without the
// build tag crashpoints, as in every release, it does nothing.
package crashpoint

// Built reports whether this binary has crash points.
const Built = false

// At marks a moment.
func At(string) {}

// Mutated reports whether a test has asked for a guard to be taken out.
func Mutated(string) bool { return false }
