package production

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

// The stored session has a run that wrote a note and left an artifact, and then one that left
// an effect open.
var (
	storedScope    = agent.Scope{Tenant: "tenant", Project: "project", Session: "stored"}
	storedArtifact = strings.Repeat("a long result\n", 10_000)
)

func TestRecordDataDirectory(t *testing.T) {
	dir := recording(t, "testsuite/e2e/production/testdata")
	t.Setenv("TMPDIR", "/tmp")
	dump := agent.NewTool("dump", "Say a lot.", func(context.Context, agent.Call, struct{}) (string, error) { return storedArtifact, nil })
	h := rig.InProcess(t, testsuite.Script(
		write.And("dump", nil), testsuite.Say("first answer"), testsuite.Use("post", posting{Ledger: os.DevNull, Unclear: true}),
	), worker.Options{Tools: []agent.Tool{post, dump}})
	for i, outcome := range []agent.Outcome{agent.Succeeded, agent.Unknown} {
		run, err := h.Client.Start(t.Context(), fmt.Sprint("stored-", i+1), agent.Request{Prompt: "earlier task", Scope: storedScope, Workspace: &agent.Workspace{}, OnUnknown: agent.Stop})
		expect.NoError(t, err)
		rig.Result(t, run, outcome)
	}
	h.Worker.Stop()

	dataDir := h.Options.Config.DataDir
	db := database(t, filepath.Join(dataDir, "store.db"))
	_, err := db.ExecContext(t.Context(), `UPDATE hosts SET body = json_set(body, '$.name', 'host'); VACUUM`)
	expect.NoError(t, errors.Join(err, db.Close()))
	archive := pack(t, dataDir)
	refusePaths(t, archive)
	save(t, filepath.Join(dir, "data.tar.gz"), archive)
}

func TestStoredDataDirectoriesOpenWhole(t *testing.T) {
	t.Parallel()
	archives, _ := filepath.Glob("testdata/*/data.tar.gz")
	if len(archives) == 0 {
		t.Fatal("no data directory is stored")
	}
	for _, archive := range archives {
		t.Run(filepath.Base(filepath.Dir(archive)), func(t *testing.T) {
			h := rig.InProcess(t, func(r testsuite.ModelRequest) testsuite.Reply {
				if r.Turn() > 3 {
					return done
				}
				return testsuite.Use("read_file", `{"path": "note"}`).And("read_artifact", map[string]string{"id": text.Digest(storedArtifact)[:20]})
			}, worker.Options{Config: worker.Config{DataDir: unpack(t, archive)}})
			if diff, err := h.Client.Get("stored-1").Diff(t.Context()); err != nil || !bytes.Contains(diff, []byte("+written")) {
				t.Errorf("the checkpoints give the diff %q and %v", diff, err)
			}

			run := h.Start(agent.Request{Prompt: "go on", Scope: storedScope, Workspace: &agent.Workspace{}})
			expect.NoError(t, run.Reconcile(t.Context(), applied(rig.State(t, run, agent.StateNeedsReconciliation).Pending[0])))
			rig.Result(t, run, agent.Succeeded)
			readNote(t, run)
			asked := h.Model.Requests()
			last := asked[len(asked)-1]
			if !slices.ContainsFunc(last.Messages, func(m testsuite.ModelMessage) bool { return m.Text == "first answer" }) {
				t.Error("the model was not shown the stored transcript")
			}
			if results := last.Results(); !strings.Contains(results[0], "written") || !strings.Contains(results[1], "a long result") {
				t.Errorf("the stored note and artifact read as %.200q", results)
			}
		})
	}
}

func readNote(t *testing.T, run *client.Run) {
	if note, err := run.File(t.Context(), "note"); err != nil || string(note) != "written" {
		t.Errorf("the note reads as %q and %v", note, err)
	}
}

// pack leaves out the files' owners and times, which tar.Writer.AddFS would record.
func pack(t *testing.T, dir string) []byte {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	expect.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content := rig.ReadFile(t, filepath.Join(dir, name))
		expect.NoError(t, w.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(content))}))
		_, err = io.WriteString(w, content)
		return err
	}))
	expect.NoError(t, w.Close())
	return archive.Bytes()
}

func unpack(t *testing.T, archive string) string {
	dir := t.TempDir()
	unzipped, err := gzip.NewReader(strings.NewReader(rig.ReadFile(t, archive)))
	expect.NoError(t, err)
	for r := tar.NewReader(unzipped); ; {
		header, err := r.Next()
		if errors.Is(err, io.EOF) {
			return dir
		}
		expect.NoError(t, err)
		content, err := io.ReadAll(r)
		expect.NoError(t, err)
		rig.WriteFile(t, filepath.Join(dir, header.Name), string(content))
	}
}
