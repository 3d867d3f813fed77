package agent_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/reckon/reckon/agent"
)

type refundArgs struct {
	Order string `json:"order" jsonschema:"the order's id"`
	Cents int    `json:"cents"`
}

type receipt struct {
	ID string `json:"id"`
}

func refund(_ context.Context, call agent.Call, in refundArgs) (receipt, error) {
	if in.Cents <= 0 {
		return receipt{}, fmt.Errorf("%w: the amount must be positive", agent.ErrRejected)
	}
	return receipt{ID: "refund-" + call.Key}, nil
}

var refundTool = agent.NewTool("refund", "Refund an order.", refund,
	agent.WithApproval(func(_ agent.Call, in refundArgs) (string, bool) {
		return fmt.Sprintf("refund %d cents of order %s", in.Cents, in.Order), in.Cents > 100_00
	}))

func ExampleNewTool() {
	result, _ := refundTool.Run(context.Background(), agent.Call{Key: "k1"}, []byte(`{"order": "A7", "cents": 500}`))
	fmt.Println(refundTool.Class, result)
	fmt.Println(refundTool.Approval(agent.Call{}, []byte(`{"order": "A7", "cents": 25000}`)))
	// Output:
	// effect {"id":"refund-k1"}
	// refund 25000 cents of order A7 true
}

func TestArgumentsThatDoNotDecodeRunNothingAndNeedApproval(t *testing.T) {
	arguments := []byte(`{"order": "A7", "cents": 1e30}`)
	if _, err := refundTool.Run(t.Context(), agent.Call{}, arguments); !errors.Is(err, agent.ErrRejected) {
		t.Errorf("Run gave %v, want a rejection", err)
	}
	if _, ask := refundTool.Approval(agent.Call{}, arguments); !ask {
		t.Error("the approval rule let them pass")
	}
}
