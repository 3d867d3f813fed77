package console

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/reckon/reckon/agent"
)

func TestRewindSaysThatALaterRunsWriteInAnotherWorkspaceStands(t *testing.T) {
	t.Parallel()
	h := harness(t, plays{"first": {write("a", "1")}, "second": {write("b", "2")}})
	inFolder := func(name string) agent.Request {
		request := in(h, "s", name)
		request.Workspace.Root = filepath.Join(h.Workspace, name)
		check(t, os.Mkdir(request.Workspace.Root, 0o700))
		return request
	}
	first := succeed(t, h, inFolder("first"))
	second := succeed(t, h, inFolder("second"))

	rewound, err := first.Rewind(t.Context(), agent.Rewind{Turn: 1, Force: true})
	check(t, err)
	equal(t, "restored", rewound.Files, []string{"a"})
	equal(t, "files left in the other workspace", len(tree(t, filepath.Join(h.Workspace, "second"))), 1)
	if len(rewound.Standing) != 1 || rewound.Standing[0].RunID != second.ID() {
		t.Errorf("what stands: %+v", rewound.Standing)
	}
}
