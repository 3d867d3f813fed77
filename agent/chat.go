package agent

import (
	"fmt"
	"slices"
	"strings"
)

const (
	maxPastMessages = 1000
	maxKeyBytes     = 200
	maxHandoffs     = 32
)

// PastMessage is a message of a conversation that took place elsewhere.
type PastMessage struct {
	// Role is "user" or "assistant".
	Role string `json:"role"`
	Text string `json:"text"`
}

func (r Request) checkChat() error {
	switch {
	case len(r.Messages) > maxPastMessages:
		return fmt.Errorf("messages has %d entries, over the limit of %d", len(r.Messages), maxPastMessages)
	case len(r.IdempotencyKey) > maxKeyBytes:
		return fmt.Errorf("idempotency_key has %d bytes, over the limit of %d", len(r.IdempotencyKey), maxKeyBytes)
	case len(r.Handoffs) > maxHandoffs:
		return fmt.Errorf("handoffs has %d entries, over the limit of %d", len(r.Handoffs), maxHandoffs)
	}
	for i, message := range r.Messages {
		if message.Role != "user" && message.Role != "assistant" {
			return fmt.Errorf(`messages[%d].role is %.40q; use "user" or "assistant"`, i, message.Role)
		}
		if strings.TrimSpace(message.Text) == "" {
			return fmt.Errorf("messages[%d] has no text", i)
		}
	}
	for i, name := range r.Handoffs {
		if slices.Contains(r.Handoffs[:i], name) {
			return fmt.Errorf("handoffs names %.80q twice", name)
		}
	}
	return nil
}
