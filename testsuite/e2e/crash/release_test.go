package crash

import (
	"strings"
	"testing"

	"github.com/reckon/reckon/testsuite/internal/rig"
)

func TestReleaseBinaryHasNoCrashPoints(t *testing.T) {
	t.Parallel()
	release, instrumented := rig.ReadFile(t, rig.Binary(t)), rig.ReadFile(t, rig.SlimBinary(t))
	for _, trace := range []string{"RECKON_CRASHPOINTS", "RECKON_MUTATION", "effect.actUnclaimed"} {
		if inRelease, inTests := strings.Contains(release, trace), strings.Contains(instrumented, trace); inRelease || !inTests {
			t.Errorf("%s: in the release binary %v, and in the tests' %v", trace, inRelease, inTests)
		}
	}
}
