// Refund is a service that embeds a worker, and gives its agents a tool that moves money.
//
//	reckon dev --no-worker &
//	RECKON_MODEL=… go run ./examples/refund &
//	reckon run -f examples/refund/request.json
//
// With -crash the service exits just after it has paid. Start it again without the flag: the
// probe finds the payment, the run goes on, and the customer is paid once.
package main

import (
	"context"
	"flag"
	"os"
	"os/signal"
	"syscall"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.uber.org/zap"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/worker"
)

func main() {
	var bank payments
	flag.StringVar(&bank.dir, "payments", "payments", "the directory that stands in for a payment provider")
	flag.BoolVar(&bank.crash, "crash", false, "exit between making a payment and reporting it")
	flag.Parse()

	log := zap.Must(zap.NewProduction(zap.AddStacktrace(zap.FatalLevel + 1)))
	if err := serve(bank, log); err != nil {
		log.Fatal("the service failed", zap.Error(err))
	}
}

func serve(bank payments, log *zap.Logger) error {
	config, err := worker.LoadConfig("")
	if err != nil {
		return err
	}
	options, err := envconfig.LoadDefaultClientOptions()
	if err != nil {
		return err
	}
	temporal, err := client.Dial(options)
	if err != nil {
		return err
	}
	defer temporal.Close()

	w, err := worker.New(temporal, worker.Options{Config: config, Tools: []agent.Tool{refundTool(bank)}, Logger: log})
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return w.Run(ctx)
}
