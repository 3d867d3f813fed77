package wire

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/converter"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/parse/plainjson"
)

const (
	maxDecisionBytes = 64 << 10
	maxDecisionDepth = 256
	maxKeyBytes      = 200
	maxInboxBytes    = 512 << 10

	// smallPayload is far enough below Temporal's limit of 2 MiB that escapes do not matter.
	smallPayload = 256 << 10
	// maxForwarded is more than any request may have, and fits a payload even in base64.
	maxForwarded = 5 << 18
)

// Payload returns what to hand to Temporal's SDK for value. The SDK writes six bytes for each <, >
// and &, which would take a large value past the limit on a payload, so that is encoded here.
func Payload[T any](value T) any {
	encoded, err := json.Marshal(value)
	if err != nil || len(encoded) <= smallPayload {
		return value
	}
	return converter.NewRawValue(&commonpb.Payload{
		Metadata: map[string][]byte{converter.MetadataEncoding: []byte(converter.MetadataEncodingJSON)},
		Data:     plainjson.Unescape(encoded),
	})
}

// ForwardedRequest returns a request in a form that is sure to reach preflight. What it cuts
// short is still over the limit, and is refused there.
func ForwardedRequest(request []byte) []byte {
	request = plainjson.Unescape(request)
	return request[:min(len(request), maxForwarded)]
}

// CheckDecision says why a decision's payload cannot be passed to an activity, or returns nil.
func CheckDecision(payload []byte) *agent.Error {
	if plainjson.Size(payload) > maxDecisionBytes || !json.Valid(payload) {
		return agent.Errorf(agent.CodeMalformed, "the payload must be a JSON object of at most 64 KiB")
	}
	if plainjson.Depth(payload) > maxDecisionDepth {
		return agent.Errorf(agent.CodeMalformed, "the payload is nested more than %d levels deep", maxDecisionDepth)
	}
	return nil
}

// CheckSteer says why a payload is not a steering message that can join the inbox, or returns nil.
func CheckSteer(payload []byte, inbox []agent.Steer) *agent.Error {
	message, err := readSteer(payload)
	if err != nil {
		return agent.Errorf(agent.CodeMalformed, "%v", err)
	}
	queued, _ := plainjson.Marshal(append(slices.Clip(inbox), message)) // strings always encode
	if len(queued) > maxInboxBytes {
		return agent.Errorf(agent.CodeConflict, "512 KiB of messages already wait for the model")
	}
	return nil
}

func readSteer(payload []byte) (agent.Steer, error) {
	var message agent.Steer
	if plainjson.Size(payload) > maxDecisionBytes {
		return message, fmt.Errorf("the message is over the limit of %d KiB", maxDecisionBytes>>10)
	}
	if err := Decode(payload, &message); err != nil {
		return message, err
	}
	if message.Text == "" {
		return message, errors.New("the message has no text")
	}
	if len(message.IdempotencyKey) > maxKeyBytes {
		return message, fmt.Errorf("idempotency_key is over the limit of %d bytes", maxKeyBytes)
	}
	return message, nil
}

// LateReconciliation is the input of the workflow [WorkflowReconcile].
type LateReconciliation struct {
	RunID string `json:"run_id"`
	agent.Reconciliation
}

// CheckLateReconciliation says why a payload is not a [LateReconciliation], or returns nil.
func CheckLateReconciliation(payload []byte) *agent.Error {
	if err := Decode(payload, new(LateReconciliation)); err != nil {
		return agent.Errorf(agent.CodeMalformed, "%v", err)
	}
	return nil
}
