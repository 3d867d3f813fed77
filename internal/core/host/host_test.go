package host_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/core/host"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/fake/expect"
)

func TestMain(m *testing.M) { coretest.Main(m) }

// queue is a cluster that can only say whether a worker answers on a host's queue.
type queue struct {
	task.Cluster
	answers func() (bool, error)
}

func (q queue) HostAnswers(context.Context, string) (bool, error) { return q.answers() }

var (
	silent    = queue{answers: func() (bool, error) { return false, nil }}
	answering = queue{answers: func() (bool, error) { return true, nil }}
)

func newStore(t *testing.T) *store.Store {
	t.Helper()
	records, err := store.Open(t.Context(), filepath.Join(t.TempDir(), "store.db"))
	expect.NoError(t, err)
	t.Cleanup(func() { records.Close() })
	return records
}

func open(t *testing.T, dir string, records *store.Store) *host.Host {
	t.Helper()
	h, err := host.Open(dir, records)
	expect.NoError(t, err)
	return h
}

// twins returns a host that is at work, and a copy of its data directory.
func twins(t *testing.T) (original, copied *host.Host) {
	t.Helper()
	records := newStore(t)
	dir := t.TempDir()
	original = open(t, dir, records)
	expect.NoError(t, original.TakeOver(t.Context(), silent))
	elsewhere := t.TempDir()
	expect.NoError(t, os.CopyFS(elsewhere, os.DirFS(dir)))
	return original, open(t, elsewhere, records)
}

func TestWorkersThatStartTogetherAgreeOnOneID(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "yet", "to be made")
	hosts := make([]*host.Host, 8)
	var starting errgroup.Group
	for i := range hosts {
		starting.Go(func() (err error) {
			hosts[i], err = host.Open(dir, nil)
			return err
		})
	}
	expect.NoError(t, starting.Wait())
	for _, h := range hosts {
		if h.ID == "" || h.ID != hosts[0].ID || h.Place != hosts[0].Place {
			t.Errorf("one worker has %+v, and another %+v", h, hosts[0])
		}
	}
	if other := open(t, t.TempDir(), nil); other.ID == hosts[0].ID {
		t.Errorf("two data directories have the id %s", other.ID)
	}
}

func TestIDFileThatACrashOrAnEditorLeftIsUsable(t *testing.T) {
	t.Parallel()
	for content, want := range map[string]string{"": `^[a-z2-7]{12}$`, "chosen\n": `^chosen$`} {
		dir := t.TempDir()
		expect.NoError(t, os.WriteFile(filepath.Join(dir, "host"), []byte(content), 0o600))
		id := open(t, dir, nil).ID
		if !regexp.MustCompile(want).MatchString(id) || open(t, dir, nil).ID != id {
			t.Errorf("from %q came the id %q, or one that did not last", content, id)
		}
	}
}

func TestCopyIsRefusedWhileItsOriginalAnswers(t *testing.T) {
	t.Parallel()
	original, copied := twins(t)
	refused(t, copied.TakeOver(t.Context(), answering), agent.CodeInvalidRequest)
	expect.NoError(t, original.Announce(t.Context()))
}

func TestCopyDoesNotTakeOverWhileTemporalCannotSay(t *testing.T) {
	t.Parallel()
	original, copied := twins(t)
	down := errors.New("Temporal is down")
	if err := copied.TakeOver(t.Context(), queue{answers: func() (bool, error) { return false, down }}); !errors.Is(err, down) {
		t.Errorf("got %v", err)
	}
	expect.NoError(t, original.Announce(t.Context()))
}

func TestCopyThatTakesOverFencesItsOriginal(t *testing.T) {
	t.Parallel()
	original, copied := twins(t)
	expect.NoError(t, copied.TakeOver(t.Context(), silent))
	refused(t, original.Announce(t.Context()), agent.CodeHostLost)
	expect.NoError(t, copied.Announce(t.Context()))
}

func TestWorkerInTheSameDirectoryIsNoTwin(t *testing.T) {
	t.Parallel()
	original, copied := twins(t)
	expect.NoError(t, original.TakeOver(t.Context(), answering))

	// The worker that answers has started in the copy since the question was put.
	neighbour := queue{answers: func() (bool, error) { return true, copied.TakeOver(t.Context(), silent) }}
	expect.NoError(t, copied.TakeOver(t.Context(), neighbour))
}

func TestRetiredHostNeverServesAgainAndKeepsItsFirstEvidence(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	records := newStore(t)
	h := open(t, t.TempDir(), records)
	refused(t, host.Retire(ctx, records, agent.HostLoss{Host: h.ID, Evidence: " \n"}), agent.CodeMalformed)
	expect.NoError(t, h.TakeOver(ctx, silent))

	for _, evidence := range []string{"first", "second"} {
		expect.NoError(t, host.Retire(ctx, records, agent.HostLoss{Host: h.ID, Evidence: evidence}))
	}
	refused(t, h.Announce(ctx), agent.CodeHostLost)
	refused(t, h.TakeOver(ctx, silent), agent.CodeHostLost)
	hosts, err := store.Get(ctx, records, (*store.Tx).Hosts)
	expect.NoError(t, err)
	if got := hosts[0].Lost.Evidence; got != "first" {
		t.Errorf("the evidence is %q", got)
	}
}

func refused(t *testing.T, err error, want agent.Code) {
	t.Helper()
	if refusal, is := errors.AsType[*agent.Error](err); !is || refusal.Code != want {
		t.Errorf("got %v, want a refusal with %s", err, want)
	}
}
