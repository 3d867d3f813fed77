package calltest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/testsuite"
)

// List is what a test's tools, hooks or servers have seen. It is safe for concurrent use.
type List[T any] struct {
	mutex sync.Mutex
	items []T
}

// Add returns how many items there are with this one.
func (l *List[T]) Add(item T) int {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.items = append(l.items, item)
	return len(l.items)
}

// All returns the items so far.
func (l *List[T]) All() []T {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return slices.Clone(l.items)
}

// Has returns the items, of which there must be n.
func (l *List[T]) Has(t *testing.T, n int) []T {
	t.Helper()
	items := l.All()
	if len(items) != n {
		t.Fatalf("it happened %d times, want %d: %+v", len(items), n, items)
	}
	return items
}

// Payment is the arguments of the tool "pay".
type Payment struct {
	Dollars int    `json:"dollars"`
	Note    string `json:"note,omitempty"`
}

// Pay returns a reply that calls "pay".
func Pay(dollars int) testsuite.Reply { return testsuite.Use("pay", Payment{Dollars: dollars}) }

// Payer returns the host tool "pay", which notes each call and then returns what outcome does.
func Payer(outcome func() error, options ...agent.ToolOption) ([]agent.Tool, *List[agent.Call]) {
	calls := new(List[agent.Call])
	pay := func(_ context.Context, call agent.Call, in Payment) (string, error) {
		calls.Add(call)
		return fmt.Sprintf("paid $%d", in.Dollars), outcome()
	}
	return []agent.Tool{agent.NewTool("pay", "Pay.", pay, options...)}, calls
}

// Succeeds is the outcome of a payment that is made.
func Succeeds() error { return nil }

// Unclear is the outcome of a payment that may have been made.
func Unclear() error { return errors.New("the connection was reset") }
