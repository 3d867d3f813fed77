package site

import (
	"context"
	"slices"

	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/wire"
)

// Whereabouts is where a session's files are.
type Whereabouts string

// The two places.
const (
	OnHost    Whereabouts = "on a worker's host"
	InSandbox Whereabouts = "in a sandbox"
)

// CheckSessionStays refuses to move a session. Its files would not come along, and its model would go on
// believing in them. One that an earlier release let into both places may use either.
func CheckSessionStays(ctx context.Context, records *store.Store, session string, asked Whereabouts) error {
	var been []Whereabouts
	err := records.Read(ctx, func(tx *store.Tx) error {
		if record, kept := tx.FindSession(session); kept && record.Host != "" {
			been = append(been, OnHost)
		}
		if box, made := tx.FindSandbox(session); made && (box.ID != "" || box.Phase != wire.PhaseClosed) {
			been = append(been, InSandbox)
		}
		return nil
	})
	if err != nil || len(been) == 0 || slices.Contains(been, asked) {
		return err
	}
	return plan.Invalid("the session's workspace is %s, and cannot move to be %s; start a new session", been[0], asked)
}
