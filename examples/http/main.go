// Http is a web service that starts runs and streams their answers to a browser. It needs only
// a Temporal connection, and keeps no state: a browser that reconnects goes on where it was.
//
//	reckon dev &
//	go run ./examples/http
//
// It has no authentication, and so listens on loopback. A real service would bind a client to
// the tenant of each signed-in user.
package main

import (
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"

	temporalclient "go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
)

func main() {
	listen := flag.String("listen", "127.0.0.1:8080", "the address to serve")
	queue := flag.String("task-queue", agent.DefaultTaskQueue, "the queue that reckon's workers serve")
	flag.Parse()
	if err := serve(*listen, *queue); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func serve(address, queue string) error {
	options, err := envconfig.LoadDefaultClientOptions()
	if err != nil {
		return err
	}
	temporal, err := temporalclient.Dial(options)
	if err != nil {
		return err
	}
	defer temporal.Close()

	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	fmt.Printf("open http://%s/\n", listener.Addr())
	s := service{client.New(temporal, client.WithTaskQueue(queue), client.WithTenant("web"))}
	return (&http.Server{Handler: s.routes(), ReadHeaderTimeout: 10 * time.Second}).Serve(listener)
}
