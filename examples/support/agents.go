package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/worker"
)

// partners are the services that the tools call.
type partners interface {
	Refund(ctx context.Context, idempotencyKey string, r refund) error
	// Trace only asks. The carrier answers at the callback, days later.
	Trace(ctx context.Context, order, callback string) error
}

type refund struct {
	Order string `json:"order"`
	Cents int    `json:"cents"`
}

type parcel struct {
	Order string `json:"order"`
	Kilos int    `json:"kilos,omitempty"`
}

func workerOptions(outside partners) (worker.Options, error) {
	pay := func(ctx context.Context, call agent.Call, in refund) (string, error) {
		return fmt.Sprintf("refunded %d cents", in.Cents), outside.Refund(ctx, call.Key, in)
	}
	trace := func(ctx context.Context, call agent.Call, in parcel) (string, error) {
		callback := fmt.Sprintf("/%s/runs/%s/calls/%s", call.Scope.Tenant, call.RunID, call.Key)
		if err := outside.Trace(ctx, in.Order, callback); err != nil {
			return "", err
		}
		return "", agent.ErrDeferred
	}
	config, err := worker.LoadConfig("support.yaml")
	return worker.Options{
		Config:      config,
		Credentials: tenantKey,
		Tools: []agent.Tool{
			agent.NewTool("refund", "Pay part or all of an order back.", pay),
			agent.NewTool("trace_parcel", "Ask the carrier where an order is.", trace, agent.WithWait(96*time.Hour)),
			agent.WorkflowTool[parcel]("ship", "Send an order again.", "Ship", agent.OnTaskQueue("logistics")),
		},
	}, err
}

// tenantKey has each shop pay for its own model calls.
func tenantKey(_ context.Context, wanted agent.Credential) (string, error) {
	key := os.Getenv("SUPPORT_KEY_" + wanted.Scope.Tenant)
	if key == "" {
		return "", fmt.Errorf("the shop %q has no key", wanted.Scope.Tenant)
	}
	return key, nil
}
