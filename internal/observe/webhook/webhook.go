// Package webhook delivers events, signed as the Standard Webhooks specification describes.
package webhook

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/system/outbound"
	"github.com/reckon/reckon/internal/text"
)

const timeout = 15 * time.Second

// Config names a receiver of events.
type Config struct {
	URL string `json:"url"`
	// SecretEnv names the environment variable that holds the signing secret. It is required.
	// A secret that starts with "whsec_" is base64 after that; any other is used as it is.
	SecretEnv string `json:"secret_env"`
}

// Check reports why nothing could be sent with cfg.
func Check(cfg Config) error {
	_, err := newSigner(cfg)
	return errors.Join(outbound.Endpoint{URL: cfg.URL}.Check(), err)
}

// Busy is the error of a receiver that has said when to try again.
type Busy struct {
	error
	RetryAfter time.Duration
}

// Send makes one attempt to deliver an event. The id must be the same on every attempt, and
// differ between events. The error wraps [agent.ErrRejected] if another attempt is pointless.
func Send(ctx context.Context, cfg Config, event agent.Event, id string) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	req, err := signedRequest(ctx, cfg, event, id)
	if err != nil {
		return fmt.Errorf("webhook: %w: %w", agent.ErrRejected, err)
	}
	resp, err := outbound.Endpoint{URL: cfg.URL}.Client().Do(req)
	if err != nil {
		return fmt.Errorf("webhook to %s: %s", req.URL.Host, outbound.Scrub(err))
	}
	_ = resp.Body.Close()
	switch status := resp.StatusCode; {
	case status/100 == 2:
		return nil
	case status >= 500, status == http.StatusRequestTimeout, status == http.StatusTooManyRequests:
		err := fmt.Errorf("webhook to %s: status %d", req.URL.Host, status)
		if pause := outbound.RetryAfter(resp.Header); pause > 0 {
			return &Busy{error: err, RetryAfter: pause}
		}
		return err
	default:
		return fmt.Errorf("webhook to %s: %w: status %d", req.URL.Host, agent.ErrRejected, status)
	}
}

func signedRequest(ctx context.Context, cfg Config, event agent.Event, id string) (*http.Request, error) {
	if err := (outbound.Endpoint{URL: cfg.URL}).Check(); err != nil {
		return nil, err
	}
	signer, err := newSigner(cfg)
	if err != nil {
		return nil, err
	}
	body, err := json.Marshal(event)
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, cfg.URL, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	// The caller's id may hold anything, and this one must suit a header and have no dot.
	id = "msg_" + text.Digest(id)[:32]
	now := time.Now()
	signature, err := signer.Sign(id, now, body)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set(standardwebhooks.HeaderWebhookID, id)
	req.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	req.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	return req, nil
}

func newSigner(cfg Config) (*standardwebhooks.Webhook, error) {
	if cfg.SecretEnv == "" {
		return nil, errors.New("secret_env is required")
	}
	secret := os.Getenv(cfg.SecretEnv)
	if secret == "" {
		return nil, fmt.Errorf("the variable %s, which secret_env names, is not set", cfg.SecretEnv)
	}
	encoded, isEncoded := strings.CutPrefix(secret, "whsec_")
	if !isEncoded {
		return standardwebhooks.NewWebhookRaw([]byte(secret))
	}
	// The library would sign with an empty key, and its decoder skips line ends.
	signer, err := standardwebhooks.NewWebhook(secret)
	if err != nil || strings.TrimSpace(encoded) == "" {
		return nil, fmt.Errorf("%s must be base64 after whsec_", cfg.SecretEnv)
	}
	return signer, nil
}
