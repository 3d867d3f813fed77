package builtin_test

import (
	"testing"

	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/testsuite"
)

func TestMain(m *testing.M) { coretest.Main(m) }

// world is one test's worker, model and workspace.
type world struct {
	*coretest.Worker
	t *testing.T
}

type responder = func(testsuite.ModelRequest) testsuite.Reply

// args are a call's arguments, in whatever shape a test wants the model to send.
type args = map[string]any

func setUp(t *testing.T, respond responder, options ...coretest.Option) *world {
	t.Helper()
	return &world{Worker: coretest.SetUp(t, respond, options...), t: t}
}

func write(path, content string) testsuite.Reply {
	return testsuite.Use("write_file", args{"path": path, "content": content})
}

const skill = "---\nname: tides\ndescription: Predicts tides.\n---\nConsult the moon."
