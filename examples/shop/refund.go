package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/reckon/reckon/agent"
)

type refund struct {
	Order string `json:"order"`
	Cents int    `json:"cents" jsonschema:"the amount to pay back"`
}

var refundTool = agent.NewTool("refund", "Refund an order.", pay, agent.WithApproval(isLarge))

func pay(_ context.Context, call agent.Call, in refund) (string, error) {
	if in.Cents <= 0 {
		return "", fmt.Errorf("%w: the amount must be positive", agent.ErrRejected)
	}
	if err := addToLedger(in, call.Key); err != nil {
		return "", err
	}
	crashIfAsked()
	return fmt.Sprintf("refunded %d cents of order %s", in.Cents, in.Order), nil
}

func isLarge(_ agent.Call, in refund) (summary string, ask bool) {
	return fmt.Sprintf("refund %d cents of order %s", in.Cents, in.Order), in.Cents > 100_00
}

// addToLedger stands in for a payment provider that pays again if it is asked again.
func addToLedger(in refund, key string) error {
	ledger, err := os.OpenFile("ledger.txt", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return fmt.Errorf("%w: %w", agent.ErrRejected, err)
	}
	_, err = fmt.Fprintln(ledger, in.Order, in.Cents, key)
	return errors.Join(err, ledger.Close())
}

// crashIfAsked ends the process at once if there is a file named crash, which it uses up.
func crashIfAsked() {
	if os.Remove("crash") == nil {
		os.Exit(1)
	}
}
