package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/worker"
)

func newID() string { return strings.ToLower(rand.Text()[:8]) }

// client returns a client that needs no worker of this process: enough to list and to signal.
func (a *app) client(ctx context.Context, options ...client.Option) (*client.Client, error) {
	c, err := a.connect(ctx)
	if err != nil {
		return nil, err
	}
	return c.client(cmp.Or(a.config.TaskQueue, agent.DefaultTaskQueue), options...), nil
}

// servedClient returns a client whose task queue is served. On the background server that is a
// private queue, with a worker in this process until the command ends.
func (a *app) servedClient(ctx context.Context, options ...client.Option) (*client.Client, error) {
	c, err := a.connect(ctx)
	if err != nil {
		return nil, err
	}
	if !c.background {
		return a.client(ctx, options...)
	}
	config := a.config
	config.TaskQueue = wire.PrivatePrefix + newID()
	if err := a.serveOwn(c, config); err != nil {
		return nil, err
	}
	return c.client(config.TaskQueue, options...), nil
}

// serveOwn runs a worker for this command alone.
func (a *app) serveOwn(c *connection, config worker.Config) error {
	// The ports are those of the long-lived worker, and stay closed to commands.
	if port, err := strconv.Atoi((&url.URL{Host: config.HTTP.Listen}).Port()); err == nil {
		config.ClosedPorts = append(slices.Clip(config.ClosedPorts), port)
	}
	config.HTTP = worker.HTTP{PublicURL: config.HTTP.PublicURL}
	config.Telemetry.Listen = ""
	_, err := a.serve(c, config)
	return err
}

func (c *connection) client(queue string, options ...client.Option) *client.Client {
	if c.api != nil {
		return c.api
	}
	if host, _, _ := net.SplitHostPort(c.options.HostPort); host == "localhost" || net.ParseIP(host).IsLoopback() {
		options = append(options, client.WithLivePause(100*time.Millisecond)) // nobody bills for this server
	}
	return client.New(c.temporal, append(options, client.WithTaskQueue(queue), client.WithDataConverter(c.options.DataConverter))...)
}
