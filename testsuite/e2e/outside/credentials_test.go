//go:build linux

package outside

import (
	"context"
	"encoding/base64"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/fake/gitserver"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

const secretMark = "hunter2hunter2"

func secretFor(_ context.Context, c agent.Credential) (string, error) {
	return fmt.Sprintf("%s-%s-%s", secretMark, c.Scope.Tenant, c.Kind), nil
}

func TestCredentialsAreUsedAndKeptNowhere(t *testing.T) {
	t.Parallel()
	for _, sandbox := range []string{"local", "e2b"} {
		t.Run(sandbox, func(t *testing.T) {
			t.Parallel()
			g, c := newForge(t, gitserver.Options{Token: secretMark + "-t-git"}), newCloud(t)
			server := stdioServer(t)
			server.SecretEnv = "SECRET"
			options := serving(server)
			options.Config.E2B, options.Credentials = c.config, secretFor
			g.allow(&options.Config)
			// The command writes to a file, where redaction cannot hide a leak.
			h := rig.InProcess(t, thenReport(testsuite.Use("mcp__s__secret", nil), shell("{ env; git config --list; } >seen")), options)
			run := h.Start(g.request(sandbox, "work"))
			result := rig.Result(t, run, agent.Succeeded)
			expect.Contains(t, result.Text, "it is [")
			g.want("README\nseen", "ls-tree", "--name-only", "fix")

			places := map[string]string{"the history": fmt.Sprint(rig.History(t, h.Temporal, run.ID()))}
			for i, request := range h.Model.Requests() {
				expect.Contains(t, request.Header.Get("Authorization"), secretMark+"-t-model")
				places[fmt.Sprint("model request ", i)] = string(request.Body)
			}
			h.Worker.Stop()
			dirs := []string{h.Options.Config.DataDir}
			for _, box := range c.Sandboxes() {
				dirs = append(dirs, box.Home)
			}
			for _, dir := range dirs {
				expect.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
					if err == nil && entry.Type().IsRegular() {
						content, _ := os.ReadFile(path)
						places[path] = string(content)
					}
					return err
				}))
			}
			basic := base64.StdEncoding.EncodeToString([]byte("x-access-token:" + secretMark + "-t-git"))
			for place, content := range places {
				if strings.Contains(content, secretMark) || strings.Contains(content, basic) {
					t.Errorf("a secret is in %s", place)
				}
			}
		})
	}
}
