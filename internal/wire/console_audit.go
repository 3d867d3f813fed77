package wire

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"

	"github.com/reckon/reckon/agent"
)

// What people and auditors ask.
const (
	ListPending ConsoleOp[PendingInput, Page[agent.Pending]] = "ListPending"
	ListEffects ConsoleOp[EffectsInput, Page[agent.Effect]]  = "ListEffects"
	ReadReport  ConsoleOp[RunName, agent.Report]             = "ReadReport"
)

// The steps of an erasure, in order.
const (
	ListErasable ConsoleOp[ErasableInput, Page[Erasable]] = "ListErasable"
	// EraseSession takes a session's id.
	EraseSession ConsoleOp[string, None]          = "EraseSession"
	EraseFiles   ConsoleOp[EraseFilesInput, None] = "EraseFiles"
	// Scrub takes a host's id, and rewrites the databases that it has.
	Scrub ConsoleOp[string, None] = "Scrub"
)

// Paging asks for a part of a list.
type Paging struct {
	// After is the [Page.Next] of the page before.
	After string `json:"after,omitempty"`
	// Limit is zero for as many as a page holds.
	Limit int `json:"limit,omitempty"`
}

// PendingInput asks for what waits for a person. Tenant is empty for all.
type PendingInput struct {
	Tenant string `json:"tenant,omitempty"`
	Paging
}

// EffectsInput asks for records of the journal.
type EffectsInput struct {
	Filter agent.EffectFilter `json:"filter"`
	Paging
}

// ErasableInput asks for the sessions that an [agent.Erasure] of a scope covers.
type ErasableInput struct {
	Scope agent.Scope `json:"scope"`
	After string      `json:"after,omitempty"`
}

// Erasable is a session, which may have been deleted before.
type Erasable struct {
	Session string `json:"session"`
	// Runs has its children's too.
	Runs []RunTrace `json:"runs"`
}

// RunTrace is what the store still knows of a run that has been deleted.
type RunTrace struct {
	ID         string   `json:"id"`
	Executions []string `json:"executions"`
}

// EraseFilesInput asks a host to remove what it has of sessions that have been erased from the store.
type EraseFilesInput struct {
	Host     string   `json:"host"`
	Tenant   string   `json:"tenant"`
	Sessions []string `json:"sessions"`
}

// Shortcut serves console operations with no workflow. A client takes it if its connection has it.
type Shortcut interface {
	// Serve does nothing, and is not served, if the operation needs a console.
	Serve(ctx context.Context, op string, in Inquiry[json.RawMessage]) (out Response[json.RawMessage], served bool, err error)
}

// Cursor is a place in a run's events.
type Cursor struct {
	// First is the run's first execution, and After the number of the last stored event that was read.
	First string
	After int
	// Done is set once the end has been seen too.
	Done bool
}

var cursorSyntax = regexp.MustCompile(`^([\w-]*):(\d{1,9})(:done)?$`)

// ParseCursor reads what [Cursor.String] has written, or "" for the start.
func ParseCursor(written string) (Cursor, error) {
	if written == "" {
		return Cursor{}, nil
	}
	parts := cursorSyntax.FindStringSubmatch(written)
	if parts == nil {
		return Cursor{}, agent.Errorf(agent.CodeMalformed, "%.100q is not a cursor; use that of an event", written)
	}
	after, _ := strconv.Atoi(parts[2]) // at most nine digits
	return Cursor{First: parts[1], After: after, Done: parts[3] != ""}, nil
}

func (c Cursor) String() string {
	if c.Done {
		return fmt.Sprintf("%s:%d:done", c.First, c.After)
	}
	return fmt.Sprintf("%s:%d", c.First, c.After)
}
