//go:build linux

package sandbox_test

import (
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/core/dispatch/calltest"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/testsuite"
)

func TestLostCreateSettlesByItsKey(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	c.settings.RepeatCreate = nil
	c.DelayListing()
	c.DropCreateReplies(1)
	w := c.worker(calltest.ThenDone(calltest.Shell("echo inside")))
	w.Run(remotely("s", "Go."), agent.Succeeded)
	calltest.Told(t, w, "inside")
	c.wantMade(1)
}

// behind puts a gateway in front of the fake's control plane.
func (c *cloud) behind(change func(http.ResponseWriter, *http.Request) (answered bool)) {
	target, err := url.Parse(c.URL)
	calltest.Check(c.t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !change(w, r) {
			proxy.ServeHTTP(w, r)
		}
	}))
	c.t.Cleanup(gateway.Close)
	c.settings.APIURL = gateway.URL
	c.settings.RepeatCreate = nil
}

func TestServiceThatIgnoresKeysIsLeftWithOneSandbox(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	c.behind(func(_ http.ResponseWriter, r *http.Request) bool {
		r.Header.Del("Idempotency-Key")
		return false
	})
	c.DropCreateReplies(1)
	c.worker(calltest.ThenDone(calltest.Shell("true"))).Run(remotely("s", "Go."), agent.Succeeded)
	c.wantMade(2)
	c.wantLive(1)
}

func TestServiceWithOnlyTheOldRouteIsAskedOnce(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	c.behind(func(w http.ResponseWriter, r *http.Request) bool {
		lacking := isCreate(r)
		if lacking {
			http.Error(w, `{"code": 400, "message": "validation error: method not allowed"}`, http.StatusBadRequest)
		}
		return lacking
	})
	c.DropCreateReplies(1)
	c.worker(calltest.ThenDone()).Start(remotely("s", "Go.")).Await(agent.PendingSandbox)
	c.wantMade(1)
}

func TestAnotherEndpointsWordIsNoProofThatASandboxIsGone(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	w := c.worker(calltest.ThenDone(calltest.Shell("true")))
	w.Run(remotely("s", "Go."), agent.Succeeded)
	for _, idle := range []agent.Duration{0, 1} {
		w.Options.Config.E2B = newCloud(t).settings
		w.Options.Config.Sandboxes.Idle = idle
		w.Restart()
		if _, err := w.Engine.Sandboxes.Tend(t.Context(), task.Task{Attempt: 1}, c.owner()); !errors.Is(err, task.ErrHandBack) {
			t.Errorf("the upkeep gave %v", err)
		}
	}
	w.Options.Config.E2B = c.settings
	w.Options.Config.Sandboxes.Idle = 0
	w.Restart()
	w.Run(remotely("s", "Go on."), agent.Succeeded)
	c.wantMade(1)
}

func TestSessionDoesNotMoveBetweenAHostAndASandbox(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	w := c.worker(func(testsuite.ModelRequest) testsuite.Reply { return testsuite.Say("done") })
	places := []*agent.Workspace{{Sandbox: "e2b"}, {}}
	for i, first := range places {
		request := agent.Request{Prompt: "Go.", Scope: agent.Scope{Session: strconv.Itoa(i)}, Workspace: first}
		w.Run(request, agent.Succeeded)
		request.Workspace = places[1-i]
		calltest.Contains(t, "the error", w.Run(request, agent.Failed).Error.Error(), "cannot move")
		request.Workspace = first
		w.Run(request, agent.Succeeded)
	}
	c.wantMade(1)
}

func TestSandboxPausesWhileAChildWaitsForAPerson(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	w := c.worker(func(r testsuite.ModelRequest) testsuite.Reply {
		switch {
		case r.Turn() > 0:
			return testsuite.Say("done")
		case slices.Contains(r.Tools, "delegate"):
			return testsuite.Use("delegate", calltest.Args{"role": "reader", "task": "Look."})
		}
		return testsuite.Use("list_dir", calltest.Args{})
	}, pauseAtOnce)
	request := remotely("s", "Go.")
	request.Roles = []agent.Role{{Name: "reader", Tools: []string{"list_dir"}}}
	request.Tools.Ask = []string{"list_dir"}
	r := w.Start(request)
	r.Await(agent.PendingApproval)
	c.tend(w)
	c.wantState("paused")
	calltest.Approve(t, r.Children()[0], "")
	r.End(agent.Succeeded)
	c.wantState("running")
}

func TestSandboxIsNotPausedUnderTheParentsCallThoughItsOnlyLiveChildWaits(t *testing.T) {
	t.Parallel()
	for name, class := range map[string]agent.ToolOption{"an effect": agent.WithClass(agent.ClassEffect), "a read": agent.WithClass(agent.ClassRead)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCloud(t)
			w := c.worker(func(r testsuite.ModelRequest) testsuite.Reply {
				switch {
				case r.Prompt() == "Fail.":
					return testsuite.Reply{Status: http.StatusBadRequest}
				case r.Prompt() == "Look.":
					return testsuite.Use("list_dir", calltest.Args{})
				case r.Turn() == 0:
					return testsuite.Use("delegate", calltest.Args{"role": "reader", "task": "Look.", "background": true})
				case r.Turn() == 1:
					return testsuite.Use("delegate", calltest.Args{"role": "reader", "task": "Fail."}).And("pay", calltest.Payment{Dollars: 1})
				}
				return testsuite.Say("done")
			}, pauseAtOnce)
			var r *coretest.Run
			var during testsuite.E2BSandbox
			w.Options.Tools, _ = calltest.Payer(func() error {
				r.Children()[0].Advance()
				c.tend(w)
				during = c.only()
				return nil
			}, class)
			w.Restart()
			request := remotely("s", "Go.")
			request.Roles = []agent.Role{{Name: "reader", Tools: []string{"list_dir"}}}
			request.Tools.Ask = []string{"list_dir"}
			r = w.Start(request)
			r.Await(agent.PendingApproval)
			if during.State != "running" {
				t.Errorf("during the call the sandbox was %q", during.State)
			}
		})
	}
}
