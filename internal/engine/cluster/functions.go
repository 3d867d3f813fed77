package cluster

import (
	"context"

	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/wire"
)

// Functions is a [Cluster] in the shape that activities.Cluster has promised to programs.
type Functions struct {
	Open      func(ctx context.Context, run store.Run) (bool, error)
	Closed    func(ctx context.Context, workflowID string) (bool, error)
	Cancel    func(ctx context.Context, workflowID string) error
	Wake      func(ctx context.Context, workflowID string)
	ChildDone func(ctx context.Context, parentID, childID string)
	Tend      func(ctx context.Context, in wire.TendInput) error
	Unindexed func(ctx context.Context) string
}
