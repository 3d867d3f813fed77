package e2b_test

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/reckon/reckon/agent"
	fake "github.com/reckon/reckon/internal/fake/e2b"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/workspace/e2b"
)

func connect(t *testing.T, url string) agent.SandboxProvider {
	t.Setenv("E2B_API_KEY", fake.APIKey+"\r\n")
	t.Setenv("E2B_API_URL", url+"/")
	t.Setenv("E2B_SANDBOX_URL", url)
	provider, err := e2b.New(e2b.Config{})
	expect.NoError(t, err)
	return provider
}

func start(t *testing.T) (*fake.Server, agent.SandboxProvider) {
	server := fake.Start(t.TempDir())
	t.Cleanup(server.Close)
	return server, connect(t, server.URL)
}

func create(t *testing.T, provider agent.SandboxProvider, metadata map[string]string) string {
	t.Helper()
	id, err := provider.Create(t.Context(), metadata, time.Hour)
	expect.NoError(t, err)
	return id
}

func TestCreateIsRejectedOnlyWhereThatIsProven(t *testing.T) {
	server, provider := start(t)
	for _, c := range []struct {
		status   int
		code     string
		rejected bool
	}{
		{400, "", true}, {401, "", true}, {403, "", true}, {404, "", true}, {429, "", true},
		{503, "sandbox_capacity_unavailable", true},
		{503, "", false}, {500, "sandbox_create_failed", false}, {502, "", false}, {504, "sandbox_placement_timeout", false},
	} {
		server.RefuseCreates(1, c.status, c.code)
		if _, err := provider.Create(t.Context(), nil, time.Hour); err == nil || errors.Is(err, agent.ErrRejected) != c.rejected {
			t.Errorf("%+v: %v", c, err)
		}
	}
	if made := server.Sandboxes(); len(made) > 0 {
		t.Errorf("a create was repeated: %v", made)
	}
	canceled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := provider.Create(canceled, nil, time.Hour); !errors.Is(err, agent.ErrRejected) {
		t.Errorf("with no connection made: %v", err)
	}
}

func TestCreateWithALostReplyIsUnknownAndFoundLater(t *testing.T) {
	server, provider := start(t)
	create(t, provider, nil) // Go re-sends only on a connection that it has used before.
	metadata := map[string]string{"creation": "2"}
	server.DropCreateReplies(1)
	reveal := server.DelayListing()
	if _, err := provider.Create(t.Context(), metadata, time.Hour); err == nil || errors.Is(err, agent.ErrRejected) {
		t.Fatalf("Create: %v", err)
	}
	early, err := provider.List(t.Context(), metadata)
	expect.NoError(t, err)
	reveal()
	late, err := provider.List(t.Context(), metadata)
	expect.NoError(t, err)
	if len(early) != 0 || len(late) != 1 || len(server.Sandboxes()) != 2 {
		t.Errorf("listed %v, then %v, of %v", early, late, server.Sandboxes())
	}
}

func TestCreateCanceledInFlightIsUnknown(t *testing.T) {
	server, provider := start(t)
	arrived, release := server.HoldCreate()
	ctx, cancel := context.WithCancel(t.Context())
	go func() { <-arrived; cancel() }()
	if _, err := provider.Create(ctx, nil, time.Hour); err == nil || errors.Is(err, agent.ErrRejected) {
		t.Errorf("Create: %v", err)
	}
	release()
	for len(server.Live()) == 0 {
		time.Sleep(time.Millisecond)
	}
}

func TestLifecycleRidesOverTheControlPlanesQuirks(t *testing.T) {
	server, provider := start(t)
	ctx := t.Context()
	id := create(t, provider, nil)
	if made := server.Sandboxes()[0]; made.Internet || made.PublicPorts {
		t.Errorf("open to the network by default: %+v", made)
	}
	box := provider.Open(id)
	expect.NoError(t, provider.Pause(ctx, id))
	expect.NoError(t, provider.Pause(ctx, id))
	expect.NoError(t, provider.Renew(ctx, id, time.Minute))
	if info, err := provider.Get(ctx, id); err != nil || !info.Paused {
		t.Errorf("after Renew: %+v, %v", info, err)
	}
	if _, err := box.Run(ctx, "true"); err == nil || !strings.Contains(err.Error(), "is paused") {
		t.Errorf("Run while paused: %v", err)
	}
	expect.NoError(t, provider.Resume(ctx, id, time.Minute))
	before := server.Sandboxes()[0].EndsAt
	expect.NoError(t, provider.Renew(ctx, id, 30*time.Minute))
	if after := server.Sandboxes()[0].EndsAt; after.Sub(before) < 29*time.Minute {
		t.Errorf("the end moved from %v to %v", before, after)
	}
	got, err := box.Run(ctx, "cat; printf out; printf err >&2; exit 3")
	if err != nil || string(got.Stdout) != "out" || string(got.Stderr) != "err" || got.ExitStatus != 3 {
		t.Errorf("Run: %+v, %v", got, err)
	}
	if _, err := box.ReadFile(ctx, server.Sandboxes()[0].Home+"/missing"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("ReadFile: %v", err)
	}

	server.FailKills(1)
	if err := provider.Kill(ctx, id); err == nil {
		t.Error("a failed kill counted")
	}
	expect.NoError(t, provider.Kill(ctx, id))
	expect.NoError(t, provider.Kill(ctx, id))
	_, runErr := box.Run(ctx, "true")
	_, getErr := provider.Get(ctx, "../sandboxes")
	for _, err := range []error{runErr, getErr, provider.Renew(ctx, id, time.Minute), provider.Pause(ctx, id), provider.Resume(ctx, id, time.Minute)} {
		if !errors.Is(err, agent.ErrSandboxNotFound) {
			t.Errorf("after the kill: %v", err)
		}
	}
}

func TestListReadsEveryPage(t *testing.T) {
	_, provider := start(t)
	ours := map[string]string{"deployment": "ours"}
	for range 100 {
		create(t, provider, ours)
	}
	create(t, provider, map[string]string{"deployment": "theirs"})
	expect.NoError(t, provider.Pause(t.Context(), create(t, provider, ours)))
	if listed, err := provider.List(t.Context(), ours); err != nil || len(listed) != 101 {
		t.Errorf("listed %d: %v", len(listed), err)
	}
}

func TestAnyMetadataFindsItsSandbox(t *testing.T) {
	_, provider := start(t)
	awkward := rapid.StringOfN(rapid.RuneFrom([]rune("a2=&%+ /é")), 1, 6, -1)
	rapid.Check(t, func(rt *rapid.T) {
		metadata := rapid.MapOfN(awkward, awkward, 1, 3).Draw(rt, "metadata")
		id := create(t, provider, metadata)
		listed, err := provider.List(t.Context(), metadata)
		expect.NoError(t, provider.Kill(t.Context(), id))
		if err != nil || len(listed) != 1 {
			rt.Errorf("listed %v: %v", listed, err)
		}
	})
}

func TestGatewayIsNotTakenForE2B(t *testing.T) {
	var creates atomic.Int32
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost {
			http.NotFound(w, r)
			return
		}
		creates.Add(1)
		http.Redirect(w, r, "/again", http.StatusTemporaryRedirect)
	}))
	defer gateway.Close()
	provider := connect(t, gateway.URL)
	if _, err := provider.Create(t.Context(), nil, time.Hour); err == nil || creates.Load() != 1 {
		t.Errorf("%d creates: %v", creates.Load(), err)
	}
	if err := provider.Kill(t.Context(), "iabc"); err == nil {
		t.Error("a bare 404 confirmed a kill")
	}
}

func TestBadConfigNamesItsSetting(t *testing.T) {
	start(t)
	for want, config := range map[string]e2b.Config{
		"RECKON_TEST_UNSET": {APIKeyEnv: "RECKON_TEST_UNSET"},
		"api_url":           {APIURL: "https://user:secret@example.com"},
		"sandbox_url":       {SandboxURL: "example.com"},
		"domain":            {Domain: "https://example.com"},
		"lease":             {Lease: agent.Duration(time.Millisecond)},
	} {
		if _, err := e2b.New(config); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: %v", want, err)
		}
	}
}

func TestBindingChangesWithWhatACreateWouldMake(t *testing.T) {
	server, base := start(t)
	for _, config := range []e2b.Config{{Template: "other"}, {Network: true}, {APIURL: server.URL + "/other"}} {
		provider, err := e2b.New(config)
		expect.NoError(t, err)
		if provider.Binding() == base.Binding() {
			t.Errorf("%+v has the default's binding", config)
		}
	}
}
