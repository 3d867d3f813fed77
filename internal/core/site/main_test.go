package site_test

import (
	"os"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/testsuite"
)

const keyEnv = "RECKON_TEST_FAKE_E2B_KEY"

func TestMain(m *testing.M) {
	if err := os.Setenv(keyEnv, testsuite.E2BKey); err != nil {
		panic(err)
	}
	coretest.Main(m)
}

var session = agent.Scope{Tenant: "t", Project: "p", Session: "s"}
