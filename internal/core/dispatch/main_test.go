package dispatch_test

import (
	"os"
	"testing"

	"github.com/reckon/reckon/internal/core/coretest"
)

// secret is in the environment of every worker here, under the name secretEnv.
const (
	secretEnv = "RECKON_TEST_SECRET"
	secret    = "sk-test-0123456789abcdef"
)

func TestMain(m *testing.M) {
	if err := os.Setenv(secretEnv, secret); err != nil {
		panic(err)
	}
	coretest.Main(m)
}
