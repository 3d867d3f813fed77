package cli

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"strconv"
	"time"

	temporal "go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/converter"
	sdk "go.temporal.io/sdk/temporal"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/devserver"
	"github.com/reckon/reckon/internal/devserver/instance"
	"github.com/reckon/reckon/internal/observe/logs"
	"github.com/reckon/reckon/internal/observe/telemetry/otlp"
	"github.com/reckon/reckon/internal/wire/codec"
)

// connection is the command's link to Temporal. It is closed when the command ends.
type connection struct {
	// api is set if the command has a URL. Of the rest, only address then is.
	api *client.Client

	temporal  temporal.Client
	options   temporal.Options
	address   string
	namespace string
	// ui is the URL of the Web UI, if the server is the data directory's own.
	ui string
	// ports are the server's, as far as they are known.
	ports []int
	// background is set on the data directory's background server, which no worker serves.
	background bool
}

// connect reaches the configured server, or else the data directory's own, which it starts if
// need be. Later calls return the same connection.
func (a *app) connect(ctx context.Context) (*connection, error) {
	if a.connection != nil {
		return a.connection, nil
	}
	if a.url != "" {
		return a.connectToAPI(), nil
	}
	options, err := envconfig.LoadDefaultClientOptions()
	if err != nil {
		return nil, usagef("Temporal's settings: %w", err)
	}
	options.HostPort = cmp.Or(a.address, options.HostPort)
	if options.HostPort == "" {
		server, err := a.leaseServer(ctx)
		if err != nil {
			return nil, err
		}
		return a.dialOwn(ctx, server)
	}
	if server, err := instance.Find(a.config.DataDir); err == nil && server.Address() == options.HostPort && options.Namespace == "" {
		return a.dialOwn(ctx, server)
	}
	c, err := a.dial(ctx, options)
	if err != nil {
		return nil, err
	}
	_, port, _ := net.SplitHostPort(c.address) // an address may have no port
	if number, err := strconv.Atoi(port); err == nil {
		c.ports = []int{number}
	}
	return c, nil
}

// leaseServer keeps the data directory's server running until the command ends.
func (a *app) leaseServer(ctx context.Context) (instance.Info, error) {
	if _, err := instance.Find(a.config.DataDir); err != nil {
		if err := devserver.Available(); err != nil {
			return instance.Info{}, usageError{err}
		}
	}
	lease, err := instance.Acquire(ctx, a.config.DataDir, backgroundName, "--data-dir", a.config.DataDir)
	if err != nil {
		return instance.Info{}, err
	}
	keeping, stop := context.WithCancel(context.WithoutCancel(ctx))
	a.onExit(func() {
		stop()
		a.logFailure("the server's lease was not released", lease.Close())
	})
	if lease.Background {
		go func() {
			err := lease.Keep(keeping)
			if keeping.Err() == nil {
				a.abort(err)
			}
		}()
	}
	return lease.Info, nil
}

// wouldBeLocal predicts whether connect will lead to the background server.
func (a *app) wouldBeLocal() bool {
	options, _ := envconfig.LoadDefaultClientOptions() // connect reports bad settings
	server, err := instance.Find(a.config.DataDir)
	return cmp.Or(a.address, a.url, options.HostPort) == "" && (server.Background || err != nil && devserver.Available() == nil)
}

func (a *app) dialOwn(ctx context.Context, server instance.Info) (*connection, error) {
	c, err := a.dial(ctx, temporal.Options{HostPort: server.Address(), Namespace: instance.Namespace})
	if err != nil {
		return nil, err
	}
	c.ui = server.UI()
	c.ports = server.Ports
	c.background = server.Background
	return c, nil
}

func (a *app) dial(ctx context.Context, options temporal.Options) (*connection, error) {
	if err := codec.Apply(a.config.Encryption, &options); err != nil {
		return nil, usagef("configuration: %w", err)
	}
	flush, err := otlp.Setup(ctx, &options, a.log)
	if err != nil {
		return nil, usageError{err}
	}
	a.onExit(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
		defer cancel()
		if err := flush(ctx); err != nil {
			a.log.Warn("the last traces were not exported", zap.Error(err))
		}
	})
	if options.DataConverter == nil {
		options.DataConverter = converter.GetDefaultDataConverter()
		options.FailureConverter = sdk.GetDefaultFailureConverter()
	}
	options.Logger = logs.Temporal(a.sdkLog)
	// gRPC would wait up to two minutes before it noticed that a server is back.
	reconnect := backoff.DefaultConfig
	reconnect.BaseDelay = 100 * time.Millisecond
	reconnect.MaxDelay = time.Second
	options.ConnectionOptions.DialOptions = append(options.ConnectionOptions.DialOptions,
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: 20 * time.Second}))

	dialed, err := temporal.DialContext(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("cannot reach Temporal at %s: %w", options.HostPort, err)
	}
	a.onExit(dialed.Close)
	a.connection = &connection{
		temporal:  dialed,
		options:   options,
		address:   options.HostPort,
		namespace: cmp.Or(options.Namespace, temporal.DefaultNamespace),
	}
	return a.connection, nil
}
