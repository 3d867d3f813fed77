// Package web is a worker's HTTP API, with the inbox and the chat protocols. It reads the store itself,
// and sends what changes a run through Temporal, as any client does.
package web

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	temporalclient "go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.uber.org/zap"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/core/admin"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/web/access"
	"github.com/reckon/reckon/internal/web/exchange"
	"github.com/reckon/reckon/internal/wire"
)

// Options are what a [Server] works with.
type Options struct {
	Admin    *admin.Admin
	Temporal temporalclient.Client
	// Converter is the connection's.
	Converter converter.DataConverter
	Log       *zap.Logger
}

// Server is an [http.Handler].
type Server struct {
	options  Options
	settings access.Config
	guard    *access.Guard
	temporal shortcut
	mux      *http.ServeMux

	// life ends at [Server.Close], and with it the requests under way.
	life context.Context
	end  context.CancelFunc
}

// New fails if a token is missing from the environment.
func New(o Options) (*Server, error) {
	s := &Server{options: o, settings: o.Admin.Config.HTTP, temporal: newShortcut(o.Temporal, o.Admin), mux: http.NewServeMux()}
	s.life, s.end = context.WithCancel(context.Background())
	for _, route := range Routes {
		s.mux.Handle(route.Method+" "+route.Path, handler(route))
	}
	var err error
	s.guard, err = access.NewGuard(s.settings)
	return s, err
}

// handler lets a mux hold a route, which [Server.serve] then takes from it.
type handler Route

func (handler) ServeHTTP(http.ResponseWriter, *http.Request) {}

// Close ends the streams, whose callers go on with another worker, and refuses new requests.
func (s *Server) Close() { s.end() }

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()
	x := &exchange.Exchange{W: w, R: r.WithContext(ctx), Admin: s.options.Admin}
	header := w.Header()
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'; sandbox")

	err := s.serve(x)
	if x.Stream != nil {
		x.Stream.Close()
	}
	if err == nil {
		return
	}
	if exchange.Status(err) >= http.StatusInternalServerError && ctx.Err() == nil {
		s.options.Log.Warn("an HTTP request failed", zap.String("route", x.R.Pattern), s.options.Admin.Secrets.LogField(err))
	}
	if x.Stream == nil {
		s.refuse(x, err)
	}
}

func (s *Server) serve(x *exchange.Exchange) (err error) {
	if s.life.Err() != nil {
		return agent.Errorf(agent.CodeUnavailable, "this worker is stopping")
	}
	if err := s.guard.CheckPlace(x.R); err != nil {
		return err
	}
	if preflight := s.share(x); preflight {
		return x.Write(http.StatusNoContent, "text/plain", nil)
	}
	found, _ := s.mux.Handler(x.R)
	route, known := found.(handler)
	if !route.Open {
		if x.Caller, err = s.guard.Admit(x.R); err != nil {
			return err
		}
	}
	if !known {
		return s.noRoute(x)
	}
	s.mux.ServeHTTP(x.W, x.R) // it fills in the path's values
	if err := checkQuery(x.R, Route(route)); err != nil {
		return err
	}
	x.Runs = s.clientFor(x.Caller)
	return route.serve(s, x)
}

func (s *Server) clientFor(caller access.Caller) *client.Client {
	options := []client.Option{client.WithTaskQueue(s.options.Admin.Config.TaskQueue), client.WithDataConverter(s.options.Converter)}
	if caller.Tenant != nil {
		options = append(options, client.WithTenant(*caller.Tenant))
	}
	return client.New(s.temporal, options...)
}

// share lets the pages of a listed origin call the API with a token of their own, and never with the
// cookie. It reports whether the request only asks about that.
func (s *Server) share(x *exchange.Exchange) (preflight bool) {
	origin := x.R.Header.Get("Origin")
	if !s.guard.Shares(origin) {
		return false
	}
	x.R.Header.Del("Cookie")
	header := x.W.Header()
	header.Set("Access-Control-Allow-Origin", origin)
	header.Set("Access-Control-Allow-Methods", "GET, POST, PUT")
	header.Set("Access-Control-Allow-Headers", "Authorization, *")
	header.Set("Access-Control-Expose-Headers", "*")
	return x.R.Method == http.MethodOptions
}

func (s *Server) noRoute(x *exchange.Exchange) error {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut} {
		other := *x.R
		other.Method = method
		found, _ := s.mux.Handler(&other)
		if _, known := found.(handler); known {
			allowed = append(allowed, method)
		}
	}
	if len(allowed) == 0 {
		return agent.Errorf(agent.CodeNotFound, "there is no such route; see /openapi.json")
	}
	x.W.Header().Set("Allow", strings.Join(allowed, ", "))
	failure := wire.HTTPFailure{Error: *agent.Errorf(agent.CodeMalformed, "the route takes %s", strings.Join(allowed, " or "))}
	return exchange.Reply(x, http.StatusMethodNotAllowed, failure)
}

// refuse answers a browser that has followed a link with a page, and all others with JSON.
func (s *Server) refuse(x *exchange.Exchange, err error) {
	status := exchange.Status(err)
	switch status {
	case http.StatusUnauthorized:
		x.W.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		x.W.Header().Set("Retry-After", "1")
	}
	if strings.Contains(x.R.Header.Get("Accept"), "text/html") && s.problemPage(x, err) == nil {
		return
	}
	_ = exchange.Reply(x, status, wire.HTTPFailure{Error: *exchange.Refusal(err)}) // an error always encodes
}

// shortcut is the worker's connection, on which a client reads the store with no console.
type shortcut struct {
	temporalclient.Client
	ops map[string]admin.Op
}

func newShortcut(temporal temporalclient.Client, a *admin.Admin) shortcut {
	s := shortcut{Client: temporal, ops: map[string]admin.Op{}}
	for _, op := range a.Ops() {
		s.ops[op.Name] = op
	}
	return s
}

// Serve implements [wire.Shortcut]. It leaves to a console what needs another host's files.
func (s shortcut) Serve(ctx context.Context, name string, in wire.Inquiry[json.RawMessage]) (out wire.Response[json.RawMessage], served bool, err error) {
	op := s.ops[name]
	if !op.Direct {
		return out, false, nil
	}
	out, err = op.Serve(ctx, task.Task{}, in)
	return out, out.Elsewhere == "" && !errors.Is(err, task.ErrHandBack), err
}
