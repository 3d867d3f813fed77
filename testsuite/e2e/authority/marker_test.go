package authority_test

import (
	"path/filepath"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

func TestRedactedReadCannotBeWrittenBack(t *testing.T) {
	t.Parallel()
	config := worker.Config{
		Models:     map[string]worker.Model{"default": {APIKeyEnv: secretEnv}},
		MCPServers: map[string]worker.MCPServer{"s": {Command: "true", Disabled: true, Env: map[string]string{"NODE_ENV": "production"}}},
	}
	h := scripted(t, worker.Options{Config: config},
		testsuite.Use("read_file", object{"path": "app.conf"}),
		testsuite.Use("write_file", object{"path": "app.conf", "content": "mode=test\nkey=[redacted]\n"}),
		testsuite.Use("edit_file", object{"path": "app.conf", "old_string": "production", "new_string": "test"}))
	path := filepath.Join(h.Workspace, "app.conf")
	rig.WriteFile(t, path, "mode=production\nkey="+secret+"\n")
	rig.Result(t, h.Start(in(h.Workspace)), agent.Succeeded)
	told(t, h.Model, "mode=production\n2\tkey=[redacted]", "holds a secret", "Edited")
	if got := rig.ReadFile(t, path); got != "mode=test\nkey="+secret+"\n" {
		t.Errorf("the file holds %q", got)
	}
}
