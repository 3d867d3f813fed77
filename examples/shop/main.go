// Shop is the service that docs/tutorial.md walks through. It needs no key for a model.
//
//	reckon dev --no-worker &
//	go run ./examples/shop serve &
//	go run ./examples/shop ask ticket-1 "Refund 1500 cents of order A1."
//	reckon wait ticket-1
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	temporalclient "go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/log"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/worker"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "shop:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	options, err := envconfig.LoadDefaultClientOptions()
	if err != nil {
		return err
	}
	onlyErrors := slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})
	options.Logger = log.NewStructuredLogger(slog.New(onlyErrors))
	temporal, err := temporalclient.DialContext(ctx, options)
	if err != nil {
		return err
	}
	defer temporal.Close()

	switch {
	case len(args) == 1 && args[0] == "serve":
		return serve(ctx, temporal)
	case len(args) == 3 && args[0] == "ask":
		return ask(ctx, temporal, args[1], args[2])
	}
	return errors.New("usage: shop serve | shop ask TICKET PROMPT")
}

func serve(ctx context.Context, temporal temporalclient.Client) error {
	options := worker.Options{Tools: []agent.Tool{refundTool}}
	if os.Getenv("RECKON_MODEL") == "" {
		options.Providers = map[string]provider.Model{"clerk": clerk{}}
		options.Config.Models = map[string]worker.Model{"default": {Model: "clerk", API: "clerk", ContextWindow: 64_000}}
	}
	w, err := worker.New(temporal, options)
	if err != nil {
		return err
	}
	fmt.Println("the shop is open")
	return w.Run(ctx)
}

func ask(ctx context.Context, temporal temporalclient.Client, ticket, prompt string) error {
	run, err := client.New(temporal).Start(ctx, ticket, agent.Request{Prompt: prompt})
	if err != nil {
		return err
	}
	fmt.Println("started", run.ID())
	return nil
}
