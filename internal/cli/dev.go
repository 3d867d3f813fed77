package cli

import (
	"context"
	"errors"
	"net"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/reckon/reckon/internal/devserver"
	"github.com/reckon/reckon/internal/devserver/instance"
	"github.com/reckon/reckon/internal/web/access"
	"github.com/reckon/reckon/internal/workspace/job"
)

const (
	defaultPort   = 7233
	defaultUIPort = 8233
	// backgroundName is the hidden command that the background server runs as.
	backgroundName = "background-server"
	backgroundIdle = 5 * time.Minute
)

func (a *app) devCommand() *cobra.Command {
	var (
		flags                  workerFlags
		port, uiPort, httpPort uint16
		noWorker, stop         bool
	)
	command := &cobra.Command{
		Use:         "dev",
		Short:       "Run an embedded Temporal server, its Web UI, and a worker with the inbox",
		GroupID:     groupStart,
		Args:        cobra.NoArgs,
		Annotations: map[string]string{service: "yes"},
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			if stop {
				return a.stopServer(ctx)
			}
			if err := instance.Dismiss(ctx, a.config.DataDir); err != nil {
				return err
			}
			server, err := a.startServer(ctx, devserver.Options{Ports: instance.Ports{Port: int(port), UIPort: int(uiPort)}})
			if err != nil {
				return err
			}
			line := ready{Address: server.Address(), UI: server.UI()}
			if !noWorker {
				c, err := a.dialOwn(ctx, server.Info)
				if err != nil {
					return err
				}
				config := flags.apply(a.config)
				config.Commands = job.ForUser(config.Commands)
				config.HTTP.Listen = devListen(config.HTTP.Listen, httpPort, command.Flags().Changed("http-port"), port == 0)
				w, err := a.serve(c, config)
				if err != nil {
					return err
				}
				line.HTTP = w.URL()
				line.Host = w.Host()
				line.TaskQueue = config.TaskQueue
			}
			if err := a.printReady(line); err != nil {
				return err
			}
			return server.Wait(ctx, 0)
		},
	}
	flags.register(command)
	command.Flags().Uint16Var(&port, "port", defaultPort, "the server's `PORT`; 0 takes any that is free")
	command.Flags().Uint16Var(&uiPort, "ui-port", defaultUIPort, "the Web UI's `PORT`; 0 takes any that is free")
	command.Flags().Uint16Var(&httpPort, "http-port", access.DefaultPort, "the `PORT` of the HTTP API and the inbox; 0 takes any that is free")
	command.Flags().BoolVar(&noWorker, "no-worker", false, "run only the server and its UI")
	command.Flags().BoolVar(&stop, "stop", false, "stop the data directory's server, and exit")
	return command
}

// devListen returns the HTTP API's address. A port that nobody has asked for gives way to any that is free.
func devListen(configured string, port uint16, asked, anyPort bool) string {
	if configured != "" && !asked {
		return configured
	}
	host, _, err := net.SplitHostPort(configured)
	if err != nil {
		host = instance.Host
	}
	address := net.JoinHostPort(host, strconv.Itoa(int(port)))
	if asked {
		return address
	}
	if !anyPort {
		if free, err := net.Listen("tcp", address); err == nil && free.Close() == nil {
			return address
		}
	}
	return net.JoinHostPort(host, "0")
}

func (a *app) backgroundCommand() *cobra.Command {
	return &cobra.Command{
		Use:         backgroundName,
		Hidden:      true,
		Args:        cobra.NoArgs,
		Annotations: map[string]string{service: "yes"},
		RunE: func(command *cobra.Command, _ []string) error {
			ports := instance.Ports{Port: defaultPort, UIPort: defaultUIPort, OrFree: true}
			server, err := a.startServer(command.Context(), devserver.Options{Ports: ports, Background: true})
			if err != nil {
				return err
			}
			return server.Wait(command.Context(), backgroundIdle)
		},
	}
}

// startServer runs the data directory's server until the command ends.
func (a *app) startServer(ctx context.Context, options devserver.Options) (*devserver.Server, error) {
	if err := devserver.Available(); err != nil {
		return nil, usageError{err}
	}
	options.DataDir = a.config.DataDir
	options.Logger = a.log
	server, err := devserver.Start(ctx, options)
	if err != nil {
		return nil, err
	}
	a.onExit(func() {
		if err := server.Close(); err != nil {
			a.log.Warn("the server did not stop cleanly", zap.Error(err))
		}
	})
	return server, nil
}

func (a *app) stopServer(ctx context.Context) error {
	err := instance.Stop(ctx, a.config.DataDir)
	if errors.Is(err, instance.ErrNotRunning) {
		a.notef("%v\n", err)
		return nil
	}
	return err
}
