//go:build !slim

package devserver

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	uiserver "github.com/temporalio/ui-server/v2/server"
	uiconfig "github.com/temporalio/ui-server/v2/server/config"
	uioptions "github.com/temporalio/ui-server/v2/server/server_options"
	"go.temporal.io/server/common/authorization"
	"go.temporal.io/server/common/config"
	"go.temporal.io/server/common/log"
	"go.temporal.io/server/common/metrics"
	"go.temporal.io/server/temporal"
	"go.uber.org/zap"

	"github.com/reckon/reckon/internal/devserver/instance"
)

const (
	readyTimeout = time.Minute
	// The files survive kill -9, so a slow stop is not worth waiting for.
	stopTimeout = 5 * time.Second
)

// Available returns an error if this build has no server.
func Available() error { return nil }

func serve(ctx context.Context, dir string, info instance.Info, logger *zap.Logger) (stop func() error, err error) {
	database, err := openDatabase(dir)
	if err != nil {
		return nil, err
	}
	level := zap.NewAtomicLevelAt(zap.ErrorLevel)
	if logger.Level() == zap.DebugLevel {
		level.SetLevel(zap.DebugLevel)
	}
	if logger.Level() <= level.Level() {
		logger = logger.Named("temporal").WithOptions(zap.IncreaseLevel(level))
	}
	server, err := temporal.NewServer(
		temporal.WithConfig(serverConfig(database, info)),
		temporal.ForServices(temporal.DefaultServices),
		temporal.WithStaticHosts(staticHosts(info)),
		temporal.WithDynamicConfigClient(settings),
		temporal.WithLogger(log.NewZapLogger(logger)),
		temporal.WithCustomMetricsHandler(metrics.NoopMetricsHandler),
		temporal.WithAuthorizer(authorization.NewNoopAuthorizer()),
		temporal.WithClaimMapper(func(*config.Config) authorization.ClaimMapper { return authorization.NewNoopClaimMapper() }),
	)
	if err != nil {
		return nil, fmt.Errorf("set up the Temporal server in %s: %w", dir, err)
	}
	if err := server.Start(); err != nil {
		return nil, fmt.Errorf("start the Temporal server in %s: %w", dir, err)
	}
	ui := startUI(info)
	stop = func() error {
		level.SetLevel(zap.FatalLevel) // each service reports the others' leaving as an error
		ui.Stop()
		stopped := make(chan error, 1)
		go func() { stopped <- server.Stop() }()
		select {
		case err := <-stopped:
			return err
		case <-time.After(stopTimeout):
			return nil
		}
	}
	if err := awaitReady(ctx, info); err != nil {
		return nil, errors.Join(err, stop())
	}
	return stop, nil
}

func startUI(info instance.Info) *uiserver.Server {
	ui := uiserver.NewServer(uioptions.WithConfigProvider(&uiconfig.Config{
		TemporalGRPCAddress: info.Address(),
		Host:                instance.Host,
		Port:                info.UIPort,
		EnableUI:            true,
		DefaultNamespace:    instance.Namespace,
		CORS:                uiconfig.CORS{CookieInsecure: true},
		DisableNewsFetch:    true,
		HideLogs:            true,
	}))
	go func() { _ = ui.Start() }() // it exits the process if it cannot listen
	return ui
}

// awaitReady asks the UI for the namespace, which proves the UI, the frontend and the database.
func awaitReady(ctx context.Context, info instance.Info) error {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, info.UI()+"/api/v1/namespaces/"+instance.Namespace, nil)
	if err != nil {
		return err
	}
	request.Close = true
	for {
		response, err := http.DefaultClient.Do(request)
		if err == nil {
			response.Body.Close()
			if response.StatusCode == http.StatusOK {
				return nil
			}
			err = errors.New(response.Status)
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("the Temporal server did not become ready: %w", err)
		case <-time.After(20 * time.Millisecond):
		}
	}
}
