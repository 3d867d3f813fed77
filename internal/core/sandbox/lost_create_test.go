//go:build linux

package sandbox_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/dispatch/calltest"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/workspace/e2b"
)

func isCreate(r *http.Request) bool {
	return r.Method == http.MethodPost && r.URL.Path == "/v2/sandboxes"
}

// loseEveryAnswer switches keys off, and has a gateway time out after each create.
func (c *cloud) loseEveryAnswer() {
	target, err := url.Parse(c.URL)
	calltest.Check(c.t, err)
	c.behind(func(w http.ResponseWriter, r *http.Request) bool {
		if !isCreate(r) {
			return false
		}
		r.Header.Del("Idempotency-Key")
		httputil.NewSingleHostReverseProxy(target).ServeHTTP(httptest.NewRecorder(), r)
		w.WriteHeader(http.StatusGatewayTimeout)
		return true
	})
}

func TestCreateIsNotRepeatedOnceTwoSandboxesShowThatKeysAreOff(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	c.loseEveryAnswer()
	w := c.worker(calltest.ThenDone())
	r := w.Start(remotely("s", "Go."))
	create := r.Await(agent.PendingSandbox)
	c.wantMade(2)

	chosen := c.Sandboxes()[0].ID
	calltest.Accepted(t, adopt(r, create, chosen))
	r.End(agent.Succeeded)
	if live := c.Live(); len(live) != 1 || live[0].ID != chosen {
		t.Errorf("left are %+v", live)
	}
}

func TestRepeatsAreBoundedThoughListingsLagAndTheRunIsWoken(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	c.loseEveryAnswer()
	c.DelayListing()
	r := c.worker(calltest.ThenDone()).Start(remotely("s", "Go."))
	for range 3 {
		r.Await(agent.PendingSandbox)
	}
	c.wantMade(4)
}

func TestLostCreateSettlesAfterAnOutage(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	var creates atomic.Int32
	c.behind(func(w http.ResponseWriter, r *http.Request) bool {
		if !isCreate(r) {
			return false
		}
		switch n := creates.Add(1); {
		case n == 2:
			w.WriteHeader(http.StatusBadGateway)
		case n > 2 && n < 7:
			http.Error(w, `{"code": 429, "message": "slow down"}`, http.StatusTooManyRequests)
		default:
			return false
		}
		return true
	})
	c.DropCreateReplies(1)
	c.worker(calltest.ThenDone()).Run(remotely("s", "Go."), agent.Succeeded)
	c.wantMade(1)
}

func TestRepeatWaitsForACreateThatIsStillInProgress(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	target, err := url.Parse(c.URL)
	calltest.Check(t, err)
	arrived, release := c.HoldCreate()
	var creates atomic.Int32
	c.behind(func(w http.ResponseWriter, r *http.Request) bool {
		if !isCreate(r) {
			return false
		}
		n := creates.Add(1)
		if n == 6 {
			release()
		}
		if n > 1 {
			return false
		}
		ctx, giveUp := context.WithCancel(r.Context())
		go func() {
			<-arrived
			giveUp()
		}()
		proxy := httputil.NewSingleHostReverseProxy(target)
		proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusGatewayTimeout) }
		proxy.ServeHTTP(w, r.WithContext(ctx))
		return true
	})
	c.worker(calltest.ThenDone()).Run(remotely("s", "Go."), agent.Succeeded)
	c.wantMade(1)
}

// forgetful is a provider whose first repeat comes to nothing, so that an inspection has to ask.
type forgetful struct {
	agent.SandboxProvider
	keys      keyed
	meanwhile func()
	asked     atomic.Bool
}

type keyed interface {
	CreateWithKey(ctx context.Context, key string, metadata map[string]string, lease time.Duration) (string, error)
	AskAgain(ctx context.Context, key string, metadata map[string]string, lease time.Duration) (string, error)
}

func (p *forgetful) CreateWithKey(ctx context.Context, key string, metadata map[string]string, lease time.Duration) (string, error) {
	return p.keys.CreateWithKey(ctx, key, metadata, lease)
}

func (*forgetful) MayAskAgain() bool { return true }

func (p *forgetful) AskAgain(ctx context.Context, key string, metadata map[string]string, lease time.Duration) (string, error) {
	if p.asked.Swap(true) {
		return p.keys.AskAgain(ctx, key, metadata, lease)
	}
	p.meanwhile()
	return "", errors.New("the worker is going down")
}

func TestInspectionAsksUnderTheKeyOnlyWhileThatIsFresh(t *testing.T) {
	t.Parallel()
	for _, age := range []time.Duration{0, time.Hour} {
		c := newCloud(t)
		c.settings.RepeatCreate = nil
		service, err := e2b.New(c.settings)
		calltest.Check(t, err)
		provider := &forgetful{SandboxProvider: service}
		provider.keys, _ = service.(keyed)
		w := workerOn(t, provider, calltest.ThenDone(), config.Config{})
		provider.meanwhile = func() {
			c.changeRecord(w, func(box *store.Sandbox) { box.Charged = box.Charged.Add(-age) })
		}
		c.DropCreateReplies(1)
		r := w.Start(remotely("s", "Go."))
		if age == 0 {
			r.End(agent.Succeeded)
		} else {
			r.Await(agent.PendingSandbox)
		}
		c.wantMade(1)
	}
}

func TestCreateWhoseOutcomeTheServiceHasLostNeedsAPerson(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	c.settings.RepeatCreate = nil
	c.LoseCreateOutcomes(1)
	r := c.worker(calltest.ThenDone()).Start(remotely("s", "Go."))
	create := r.Await(agent.PendingSandbox)
	calltest.Accepted(t, adopt(r, create, c.only().ID))
	r.End(agent.Succeeded)
}
