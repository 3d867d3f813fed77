package loop

import (
	"bytes"
	"testing"

	"github.com/reckon/reckon/testsuite"
)

// Every request pays for the system prompt and the tools' definitions, and Ollama's default window
// is 4,096 tokens. A token of this text is nearly 4 bytes. Shorten something before you raise a bound.
func TestFirstRequestLeavesRoomInASmallWindow(t *testing.T) {
	w := setUp(t, always(testsuite.Say("done")))
	for _, test := range []struct {
		only     []string
		maxBytes int
	}{
		{nil, 8800},
		{[]string{"read_file", "list_dir", "grep", "write_file", "edit_file", "run_command"}, 3900},
	} {
		request := w.inWorkspace("Hi")
		request.Tools.Only = test.only
		w.succeed(request)

		// The workspace's path is as long as the machine makes it.
		body := bytes.ReplaceAll(w.last().Body, []byte(w.Workspace), nil)
		t.Logf("%d tools, %d bytes", len(w.last().Tools), len(body))
		if len(body) > test.maxBytes {
			t.Errorf("with the tools %q the first request is %d bytes, over the bound of %d", w.last().Tools, len(body), test.maxBytes)
		}
	}
}
