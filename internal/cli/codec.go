package cli

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/reckon/reckon/internal/wire/codec"
)

func (a *app) codecCommand() *cobra.Command {
	var listen string
	command := &cobra.Command{
		Use:         "codec",
		Short:       "Serve the endpoint through which Temporal's UI and CLI read encrypted payloads",
		Args:        cobra.NoArgs,
		Annotations: map[string]string{service: "yes"},
		RunE: func(command *cobra.Command, _ []string) error {
			config := a.config.Encryption
			if len(config.Keys) == 0 {
				return usagef("the configuration has no encryption.keys, so there is nothing to decode")
			}
			handler, err := codec.Handler(config)
			if err != nil {
				return usagef("configuration: %w", err)
			}
			address, err := net.ResolveTCPAddr("tcp", listen)
			if err != nil {
				return usagef("--listen: %w", err)
			}
			if !address.IP.IsLoopback() && config.TokenEnv == "" {
				return usagef("whoever reaches %s could read every payload; listen on 127.0.0.1, or set encryption.token_env", listen)
			}
			listener, err := net.ListenTCP("tcp", address)
			if err != nil {
				return err
			}
			server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute}
			context.AfterFunc(command.Context(), func() { a.logFailure("the codec server did not stop cleanly", server.Close()) })
			if err := a.printReady(ready{Address: listener.Addr().String()}); err != nil {
				return err
			}
			if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				return err
			}
			return nil
		},
	}
	command.Flags().StringVar(&listen, "listen", "127.0.0.1:8081", "the `HOST:PORT` to serve on")
	return command
}
