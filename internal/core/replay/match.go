package replay

import (
	"cmp"
	"encoding/json"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

// due returns the places of the recorded calls that may be answered next. Calls that ran together may
// come in any order. Any other result may depend on all that came before it, as a read does on a
// write, and so holds only in its place.
func due(p *plan.Plan, recorded []chat.Call, matched []int) []int {
	var calls []wire.Call
	for i, call := range recorded {
		spec, _ := p.Spec(call.Name)
		calls = append(calls, wire.Call{
			Kind:       wire.KindTool,
			Index:      i,
			Class:      cmp.Or(spec.Class, agent.ClassRead), // a tool that the run lacked was only refused
			Concurrent: spec.Traits.Delegates && p.DelegatesConcurrently(call.Arguments),
		})
	}
	for _, batch := range policy.Batches(calls) {
		var open []int
		for _, call := range batch {
			if !slices.Contains(matched, call.Index) {
				open = append(open, call.Index)
			}
		}
		if len(open) > 0 {
			return open
		}
	}
	return nil
}

// sameCall compares arguments as JSON values, and as text if they are not JSON.
func sameCall(a, b chat.Call) bool {
	if a.Name != b.Name {
		return false
	}
	first, firstValid := decode(a.Arguments)
	second, secondValid := decode(b.Arguments)
	return a.Arguments == b.Arguments || firstValid && secondValid && sameValue(first, second)
}

func decode(arguments string) (value any, valid bool) {
	arguments = cmp.Or(strings.TrimSpace(arguments), "{}")
	decoder := json.NewDecoder(strings.NewReader(arguments))
	decoder.UseNumber()
	err := decoder.Decode(&value)
	return value, err == nil && json.Valid([]byte(arguments))
}

func sameValue(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, sameValue)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, sameValue)
	case json.Number:
		b, ok := b.(json.Number)
		return ok && sameNumber(a, b)
	}
	return a == b
}

// sameNumber takes 40 for 40.0, and tells apart two ids that are too long for a float64.
func sameNumber(a, b json.Number) bool {
	const longest = 100 // characters, for which the precision is ample
	if a == b || max(len(a), len(b)) > longest {
		return a == b
	}
	first, _, firstErr := big.ParseFloat(string(a), 10, 512, big.ToNearestEven)
	second, _, secondErr := big.ParseFloat(string(b), 10, 512, big.ToNearestEven)
	return firstErr == nil && secondErr == nil && !first.IsInf() && first.Cmp(second) == 0
}
