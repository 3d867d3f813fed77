// Support is a help desk for two shops, each with its own key for the model and its own limit in dollars.
//
//	reckon dev --no-worker &
//	python examples/python/tools.py &   # the logistics team's worker
//	cd examples/support
//	MODEL_ID=… SUPPORT_KEY_acme=… SUPPORT_KEY_globex=… go run . &
//	curl localhost:8080/acme/tickets/81 -d '{"id": "m1", "text": "Where is order A7?"}'
//
// It has no authentication, and so listens on loopback.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"time"

	temporalclient "go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"

	"github.com/reckon/reckon/worker"
)

func main() {
	listen := flag.String("listen", "127.0.0.1:8080", "the address to serve")
	flag.Parse()
	log.Fatal(serve(*listen))
}

func serve(address string) error {
	connection, err := envconfig.LoadDefaultClientOptions()
	if err != nil {
		return err
	}
	temporal, err := temporalclient.Dial(connection)
	if err != nil {
		return err
	}
	defer temporal.Close()

	options, err := workerOptions(printedPartners{})
	if err != nil {
		return err
	}
	agents, err := worker.New(temporal, options)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	fmt.Printf("serving http://%s\n", listener.Addr())
	server := &http.Server{Handler: desk{temporal, options.Config}.routes(), ReadHeaderTimeout: 10 * time.Second}
	ended := make(chan error, 2)
	go func() { ended <- agents.Run(context.Background()) }()
	go func() { ended <- server.Serve(listener) }()
	return <-ended
}

// printedPartners stands in for the bank and the carrier.
type printedPartners struct{}

func (printedPartners) Refund(_ context.Context, key string, r refund) error {
	_, err := fmt.Printf("bank: refunded %d cents of order %q under the key %s\n", r.Cents, r.Order, key)
	return err
}

func (printedPartners) Trace(_ context.Context, order, callback string) error {
	_, err := fmt.Printf("carrier: POST {\"result\": \"in Leeds\"} about order %q to %s\n", order, callback)
	return err
}
