package admin_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/admin"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/wire"
)

func TestEveryOperationOfTheConsoleIsServed(t *testing.T) {
	t.Parallel()
	var served []string
	for _, op := range newConsole(t, plays{}).admin().Ops() {
		served = append(served, op.Name)
	}
	expect.Equal(t, "operations", slices.Sorted(slices.Values(served)), slices.Sorted(slices.Values(wire.ConsoleOps)))
}

func TestOperationAnswersWithRefusalsHostsAndPages(t *testing.T) {
	t.Parallel()
	c := newConsole(t, plays{"go": {write("big", strings.Repeat("x", 400<<10))}})
	c.Put("small", "x")
	r := c.succeed(c.InWorkspace("go"))
	read := func(c console, caller wire.Caller, name string) wire.Response[json.RawMessage] {
		ops := c.admin().Ops()
		op := ops[slices.IndexFunc(ops, func(op admin.Op) bool { return op.Name == string(wire.ReadFile) })]
		response, err := op.Serve(t.Context(), task.Task{}, wire.Inquiry[json.RawMessage]{Caller: caller, Input: plainjson.Must(named(r, name))})
		expect.NoError(t, err)
		return response
	}
	expect.Equal(t, "another tenant's refusal", read(c, wire.Caller{Tenant: new("other")}, "small").Refusal.Code, agent.CodeNotFound)
	expect.Equal(t, "the host", read(c.otherHost(), wire.Caller{}, "small").Elsewhere, c.Engine.Host.ID)
	expect.Equal(t, "more of each", []bool{read(c, wire.Caller{}, "small").More, read(c, wire.Caller{}, "big").More}, []bool{false, true})
}
