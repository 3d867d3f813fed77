package worker

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.uber.org/zap"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/web"
	"github.com/reckon/reckon/internal/web/access"
	"github.com/reckon/reckon/internal/wire/codec"
)

// Handler returns the HTTP API and its pages, to serve from a server of your own. Under a path, wrap it in
// [http.StripPrefix], and put that path in Config.HTTP.PublicURL. Add your port to ClosedPorts.
//
// It checks tokens, hosts and origins as the worker's own listener does.
func (w *Worker) Handler() http.Handler { return w.front.handler }

// URL returns where the worker serves that itself, or "" if it does not listen.
func (w *Worker) URL() string {
	if w.front.listener == nil {
		return ""
	}
	return "http://" + w.front.listener.Addr().String()
}

// front is the HTTP API. Its listener and its server are nil unless the configuration has an address.
type front struct {
	listener net.Listener
	server   *http.Server
	handler  *web.Server
}

// listen takes the port first, since it may be any that is free, and has to be closed to commands.
func listen(settings *HTTP) (*front, error) {
	if err := settings.Check(); err != nil {
		return nil, agent.Errorf(agent.CodeInvalidRequest, "configuration: %v", err)
	}
	if settings.Listen == "" {
		return new(front), nil
	}
	listener, err := net.Listen("tcp", settings.Listen)
	if err != nil {
		return nil, fmt.Errorf("http.listen: %w", err)
	}
	host, _, _ := net.SplitHostPort(settings.Listen) // it has passed its check
	settings.Listen = net.JoinHostPort(host, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	if settings.PublicURL == "" && access.IsLoopback(host) {
		settings.PublicURL = "http://" + settings.Listen
	}
	return &front{listener: listener}, nil
}

func (f *front) connect(e *engine.Engine, temporal client.Client, memos converter.DataConverter, log *zap.Logger) (err error) {
	if memos == nil {
		sealed := client.Options{DataConverter: converter.GetDefaultDataConverter()}
		if err := codec.Apply(e.Config.Encryption, &sealed); err != nil {
			return err
		}
		memos = sealed.DataConverter
	}
	f.handler, err = web.New(web.Options{Admin: e.Admin, Temporal: temporal, Converter: memos, Log: log})
	if f.listener != nil {
		f.server = &http.Server{
			Handler:           f.handler,
			ReadHeaderTimeout: 10 * time.Second,
			IdleTimeout:       2 * time.Minute,
			MaxHeaderBytes:    64 << 10,
			ErrorLog:          zap.NewStdLog(log),
		}
	}
	return err
}

func (f *front) serve(log *zap.Logger) {
	if f.server == nil {
		return
	}
	if err := f.server.Serve(f.listener); !errors.Is(err, http.ErrServerClosed) {
		log.Error("the HTTP API has stopped", zap.Error(err))
	}
}

// close gives the requests that it cuts short a moment to say so.
func (f *front) close() {
	if f.handler != nil {
		f.handler.Close()
	}
	if f.server != nil {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = f.server.Shutdown(ctx)
		_ = f.server.Close()
	}
	if f.listener != nil {
		_ = f.listener.Close()
	}
}
