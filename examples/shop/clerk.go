package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/reckon/reckon/agent/provider"
)

// clerk stands in for a model. It understands one sentence, and repeats what the tool tells it.
type clerk struct{}

func (clerk) Ask(_ context.Context, request provider.Request, _ func(provider.Delta)) (provider.Reply, error) {
	last := request.Messages[len(request.Messages)-1]
	if last.Role == provider.Result {
		return provider.Reply{Text: "I was told: " + last.Text}, nil
	}
	var wanted refund
	if _, err := fmt.Sscanf(last.Text, "Refund %d cents of order %s", &wanted.Cents, &wanted.Order); err != nil {
		return provider.Reply{Text: `I understand only "Refund 1500 cents of order A1."`}, nil
	}
	wanted.Order = strings.TrimSuffix(wanted.Order, ".")
	arguments, err := json.Marshal(wanted)
	if err != nil {
		return provider.Reply{}, err
	}
	return provider.Reply{Calls: []provider.Call{{Name: "refund", Arguments: string(arguments)}}}, nil
}
