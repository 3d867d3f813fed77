// Chat is a support page on AG-UI. It mounts a worker's HTTP API in a server of its own.
//
//	reckon dev --no-worker &
//	RECKON_MODEL=… go run ./examples/chat
//
// It has no tokens, and so serves only this machine. Whoever chats also approves. A real service
// would sign its users in, and pass their requests on with a token that is bound to their tenant.
package main

import (
	"context"
	"embed"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/worker"
)

//go:embed index.html
var page embed.FS

type order struct {
	ID    string `json:"order"`
	Cents int    `json:"cents"`
}

var refund = agent.NewTool("refund", "Pay an order back.",
	func(_ context.Context, call agent.Call, in order) (string, error) {
		fmt.Printf("refunded %d cents for %q, as %s\n", in.Cents, in.ID, call.Key)
		return "refunded", nil
	},
	agent.WithApproval(func(_ agent.Call, in order) (string, bool) { return fmt.Sprintf("It pays %d cents.", in.Cents), true }),
)

func main() {
	listen := flag.String("listen", "127.0.0.1:8080", "the address to serve")
	flag.Parse()
	if err := serve(*listen); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func serve(address string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	config, err := worker.LoadConfig("")
	if err != nil {
		return err
	}
	config.HTTP.PublicURL = fmt.Sprintf("http://%s/agents", listener.Addr())
	config.Agents = map[string]agent.Request{
		"support": {Instructions: "You help the customers of a shop.", Tools: agent.ToolSet{Only: []string{"refund"}}},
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

	port := listener.Addr().(*net.TCPAddr).Port
	w, err := worker.New(temporal, worker.Options{Config: config, Tools: []agent.Tool{refund}, ClosedPorts: []int{port}})
	if err != nil {
		return err
	}
	if err := w.Start(); err != nil {
		return err
	}
	defer w.Stop()

	routes := http.NewServeMux()
	routes.Handle("GET /{$}", http.FileServerFS(page))
	routes.Handle("/agents/", http.StripPrefix("/agents", w.Handler()))
	fmt.Printf("open http://%s/ to chat, and /agents/ for the inbox\n", listener.Addr())
	return (&http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second}).Serve(listener)
}
