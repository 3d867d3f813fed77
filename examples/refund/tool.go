package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/reckon/reckon/agent"
)

// approvalAbove is the largest refund, in cents, that needs no person.
const approvalAbove = 100_00

type refund struct {
	Order string `json:"order"`
	Cents int    `json:"cents" jsonschema:"the amount to pay back"`
}

// refundTool is an effect, so it is never repeated unless its probe proves that it did nothing.
func refundTool(bank payments) agent.Tool {
	pay := func(_ context.Context, call agent.Call, in refund) (payment, error) {
		// The customer comes from the request's metadata, which the model can neither see nor set.
		p := payment{Customer: call.Metadata["customer"], Order: in.Order, Cents: in.Cents}
		if p.Customer == "" || p.Cents <= 0 {
			return p, fmt.Errorf("%w: a refund needs a positive amount, and a customer in the request's metadata", agent.ErrRejected)
		}
		return p, bank.pay(call.Key, p)
	}
	probe := func(_ context.Context, call agent.Call, _ refund) (payment, agent.Proof, error) {
		switch p, err := bank.find(call.Key); {
		case err == nil:
			return p, agent.ProofApplied, nil
		case errors.Is(err, fs.ErrNotExist):
			// A local write dies with its process. A request to a real provider may still be
			// on its way: void the key there first, or return ProofNone and let a person decide.
			return p, agent.ProofNotApplied, nil
		default:
			return p, agent.ProofNone, err
		}
	}
	large := func(call agent.Call, in refund) (summary string, ask bool) {
		return fmt.Sprintf("refund %d cents to %s for order %q", in.Cents, call.Metadata["customer"], in.Order), in.Cents > approvalAbove
	}
	return agent.NewTool("refund", "Refund an order to the customer.", pay, agent.WithProbe(probe), agent.WithApproval(large))
}
