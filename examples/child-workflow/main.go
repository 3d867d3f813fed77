// Child-workflow runs an agent as one step of a workflow of your own. The agent runs on reckon's
// workers, so this program needs no model, key or store.
//
//	reckon dev &
//	go run ./examples/child-workflow "I was charged twice for my order."
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/worker"

	"github.com/reckon/reckon/agent"
)

func main() {
	queue := flag.String("task-queue", agent.DefaultTaskQueue, "the queue that reckon's workers serve")
	flag.Parse()
	if err := triage(context.Background(), Ticket{Text: flag.Arg(0), AgentQueue: *queue}); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func triage(ctx context.Context, ticket Ticket) error {
	if flag.NArg() != 1 {
		return errors.New("give the ticket's text as the one argument")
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

	const ownQueue = "triage"
	w := worker.New(temporal, ownQueue, worker.Options{})
	w.RegisterWorkflow(Triage)
	if err := w.Start(); err != nil {
		return err
	}
	defer w.Stop()

	run, err := temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{TaskQueue: ownQueue}, Triage, ticket)
	if err != nil {
		return err
	}
	var team string
	if err := run.Get(ctx, &team); err != nil {
		return err
	}
	fmt.Println("the ticket goes to", team)
	return nil
}
