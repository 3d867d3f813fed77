package activities

import (
	"context"

	"go.temporal.io/sdk/client"
	"go.uber.org/zap"

	"github.com/reckon/reckon/internal/engine/cluster"
)

// Cluster returns the questions and signals that a worker has for Temporal.
//
// Deprecated: a worker makes its own, and no other program can give it these.
func Cluster(temporal client.Client, queue string, log *zap.Logger) cluster.Functions {
	c := cluster.New(temporal, queue, log)
	return cluster.Functions{
		Open:      c.IsOpen,
		Closed:    c.HasClosed,
		Cancel:    c.Cancel,
		Wake:      func(_ context.Context, id string) { c.Wake(id) },
		ChildDone: func(_ context.Context, parentID, childID string) { c.ChildDone(parentID, childID) },
		Tend:      c.Tend,
		Unindexed: c.IndexWarning,
	}
}
