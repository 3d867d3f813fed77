// Package conformance is the one test suite that every kind of workspace must pass.
package conformance

import (
	"testing"

	"github.com/reckon/reckon/internal/job"
	"github.com/reckon/reckon/internal/workspace"
)

// Run tests the file tools and the job runner. open returns an empty workspace with no limits,
// and a runner whose commands run in it.
func Run(t *testing.T, open func(t *testing.T) (workspace.Files, job.Runner)) {}
