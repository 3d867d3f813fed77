package conformance

import (
	"path/filepath"
	"testing"

	"github.com/reckon/reckon/internal/job"
	"github.com/reckon/reckon/internal/workspace"
)

func TestLocalWorkspace(t *testing.T) {
	Run(t, func(t *testing.T) (workspace.Files, job.Runner) {
		files, err := workspace.Open(t.TempDir(), workspace.Limits{})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { files.Close() })
		data := t.TempDir()
		return files, job.NewLocal(job.Place{
			Root: files.Root(), DataDir: data, Dir: filepath.Join(data, "jobs"), Home: filepath.Join(data, "home"),
			Config: job.Config{Confine: new(false)},
		})
	})
}
