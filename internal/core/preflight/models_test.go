package preflight_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"image"
	"image/png"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/models/llm"
	"github.com/reckon/reckon/policy"
	"github.com/reckon/reckon/testsuite"
)

func dataURL(mediaType, content string) string {
	return "data:" + mediaType + ";base64," + base64.StdEncoding.EncodeToString([]byte(content))
}

func picture(t *testing.T) string {
	var encoded bytes.Buffer
	expect.NoError(t, png.Encode(&encoded, image.NewGray(image.Rect(0, 0, 2, 2))))
	return encoded.String()
}

func TestBadAttachmentIsRefusedWithItsCause(t *testing.T) {
	w := setUp(t, nil)
	for cause, url := range map[string]string{
		"not a PDF":      dataURL("application/pdf", "plain text"),
		"damaged":        dataURL("image/png", picture(t)[:20]),
		"base64":         "data:application/pdf;base64,!!",
		"nor its URL":    "https://example.com/a.docx",
		"as a data: URL": "https://example.com/a.pdf",
	} {
		wantFailure(t, w.finish(agent.Request{Prompt: "look", Attachments: []agent.Attachment{{URL: url}}}), agent.CodeInvalidRequest, cause)
	}
}

func TestPreflightRefusesWhatTheModelCannotServe(t *testing.T) {
	w := setUp(t, testsuite.Script(testsuite.Say("a cat")),
		withProfile("blind", llm.Profile{Vision: new(false)}), withProfile("locked", llm.Profile{APIKeyEnv: "RECKON_TEST_KEY_THAT_IS_NOT_SET"}))
	images := []string{"data:image/png;base64,AAAA"}
	wantFailure(t, w.finish(agent.Request{Prompt: "What is this?", Images: images, Model: "blind"}), agent.CodeInvalidRequest, "cannot see")
	wantFailure(t, w.finish(agent.Request{Prompt: "hi", Model: "locked"}), agent.CodeModelAuth, "RECKON_TEST_KEY_THAT_IS_NOT_SET")
	w.wantRequests(0)

	w.succeed(agent.Request{Prompt: "What is this?", Images: images})
	if diff := cmp.Diff(images, w.LastRequest().Messages[0].Images); diff != "" {
		t.Error(diff)
	}
}

func TestCapOnAModelWithoutAPriceIsUnenforceable(t *testing.T) {
	price := &llm.Price{Input: 1, Output: 1}
	w := setUp(t, always(testsuite.Say("ok")), withProfile("default", llm.Profile{Price: price}), withProfile("free", llm.Profile{}),
		withProfile("falling", llm.Profile{Price: price, Fallback: []string{"free"}}),
		withProfile("summing", llm.Profile{Price: price, SummaryModel: "free"}),
		func(s *settings) { s.Config.Tenants = map[string]policy.Tenant{"acme": {MonthlyCostUSD: new(5.0)}} })
	capped := agent.Budget{MaxCostUSD: new(1.0)}
	for _, request := range []agent.Request{
		{Model: "free", Budget: capped},
		{Model: "falling", Budget: capped},
		{Model: "summing", Budget: capped},
		{Roles: []agent.Role{{Name: "helper", Model: "free"}}, Budget: capped},
		{Model: "free", Scope: agent.Scope{Tenant: "acme"}},
	} {
		request.Prompt = "go"
		wantFailure(t, w.finish(request), agent.CodeUnenforceable, "models.free.price")
	}
	w.wantRequests(0)
}

func TestFallbackThatCouldNotAnswerIsWarnedOfAtTheStart(t *testing.T) {
	w := setUp(t, nil,
		withProfile("default", llm.Profile{Fallback: []string{"blind", "locked", "sound"}}),
		withProfile("blind", llm.Profile{Vision: new(false)}),
		withProfile("locked", llm.Profile{APIKeyEnv: "RECKON_TEST_KEY_THAT_IS_NOT_SET"}),
		withProfile("sound", llm.Profile{}))
	warnings := strings.Join(w.Start(agent.Request{Prompt: "look", Images: []string{dataURL("image/png", picture(t))}}).Opened.Warnings, "\n")
	expect.Contains(t, warnings, "the fallback blind cannot answer", "cannot see", "the fallback locked cannot answer", "RECKON_TEST_KEY_THAT_IS_NOT_SET")
	wantNoText(t, warnings, "sound")
}

func TestCredentialIsAskedForOnlyForTheModelInUse(t *testing.T) {
	w := setUp(t, always(testsuite.Say("done")), withProfile("default", llm.Profile{Fallback: []string{"spare"}}), withProfile("spare", llm.Profile{}),
		func(s *settings) {
			s.Credentials = func(_ context.Context, wanted agent.Credential) (string, error) {
				if wanted.Name != "default" {
					t.Errorf("the worker asked for %+v", wanted)
				}
				if wanted.Scope.Tenant == "lapsed" {
					return "", errors.New("the account is closed")
				}
				return "key-0f3a9c27d1e84b56", nil
			}
		})
	wantFailure(t, w.finish(agent.Request{Prompt: "go", Scope: agent.Scope{Tenant: "lapsed"}}), agent.CodeModelAuth, "the account is closed")
	w.succeed(agent.Request{Prompt: "go"})
	w.wantRequests(1)
}
