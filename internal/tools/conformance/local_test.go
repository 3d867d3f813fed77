package conformance

import (
	"path/filepath"
	"testing"

	"github.com/reckon/reckon/internal/workspace"
	"github.com/reckon/reckon/internal/workspace/job"
)

func TestLocalWorkspace(t *testing.T) {
	t.Parallel()
	testTools(t, func(t *testing.T) (workspace.Files, job.Runner) {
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

func TestLocalRecords(t *testing.T) {
	t.Parallel()
	testRecords(t, func(t *testing.T, dir string) (job.Runner, string) {
		place := job.Place{Root: t.TempDir(), Dir: filepath.Join(dir, "jobs"), Home: t.TempDir(), Config: job.Config{Confine: new(false)}}
		return job.NewLocal(place), place.Dir
	})
}
