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
	"github.com/reckon/reckon/internal/core/coretest"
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
		coretest.WantFailure(t, w.Finish(agent.Request{Prompt: "look", Attachments: []agent.Attachment{{URL: url}}}), agent.CodeInvalidRequest, cause)
	}
}

func TestPreflightRefusesWhatTheModelCannotServe(t *testing.T) {
	w := setUp(t, testsuite.Script(testsuite.Say("a cat")),
		coretest.WithProfile("blind", llm.Profile{Vision: new(false)}), coretest.WithProfile("locked", llm.Profile{APIKeyEnv: "RECKON_TEST_KEY_THAT_IS_NOT_SET"}))
	images := []string{"data:image/png;base64,AAAA"}
	coretest.WantFailure(t, w.Finish(agent.Request{Prompt: "What is this?", Images: images, Model: "blind"}), agent.CodeInvalidRequest, "cannot see")
	coretest.WantFailure(t, w.Finish(agent.Request{Prompt: "hi", Model: "locked"}), agent.CodeModelAuth, "RECKON_TEST_KEY_THAT_IS_NOT_SET")
	w.WantRequests(0)

	w.Succeed(agent.Request{Prompt: "What is this?", Images: images})
	if diff := cmp.Diff(images, w.LastRequest().Messages[0].Images); diff != "" {
		t.Error(diff)
	}
}

func TestCapOnAModelWithoutAPriceIsUnenforceable(t *testing.T) {
	price := &llm.Price{Input: 1, Output: 1}
	w := setUp(t, coretest.Always(testsuite.Say("ok")), coretest.WithProfile("default", llm.Profile{Price: price}), coretest.WithProfile("free", llm.Profile{}),
		coretest.WithProfile("falling", llm.Profile{Price: price, Fallback: []string{"free"}}),
		coretest.WithProfile("summing", llm.Profile{Price: price, SummaryModel: "free"}),
		func(s *coretest.Settings) {
			s.Config.Tenants = map[string]policy.Tenant{"acme": {MonthlyCostUSD: new(5.0)}}
		})
	capped := agent.Budget{MaxCostUSD: new(1.0)}
	for _, request := range []agent.Request{
		{Model: "free", Budget: capped},
		{Model: "falling", Budget: capped},
		{Model: "summing", Budget: capped},
		{Roles: []agent.Role{{Name: "helper", Model: "free"}}, Budget: capped},
		{Model: "free", Scope: agent.Scope{Tenant: "acme"}},
	} {
		request.Prompt = "go"
		coretest.WantFailure(t, w.Finish(request), agent.CodeUnenforceable, "models.free.price")
	}
	w.WantRequests(0)
}

func TestFallbackThatCouldNotAnswerIsWarnedOfAtTheStart(t *testing.T) {
	w := setUp(t, nil,
		coretest.WithProfile("default", llm.Profile{Fallback: []string{"blind", "locked", "sound"}}),
		coretest.WithProfile("blind", llm.Profile{Vision: new(false)}),
		coretest.WithProfile("locked", llm.Profile{APIKeyEnv: "RECKON_TEST_KEY_THAT_IS_NOT_SET"}),
		coretest.WithProfile("sound", llm.Profile{}))
	warnings := strings.Join(w.Start(agent.Request{Prompt: "look", Images: []string{dataURL("image/png", picture(t))}}).Opened.Warnings, "\n")
	expect.Contains(t, warnings, "the fallback blind cannot answer", "cannot see", "the fallback locked cannot answer", "RECKON_TEST_KEY_THAT_IS_NOT_SET")
	coretest.WantNoText(t, warnings, "sound")
}

func TestCredentialIsAskedForOnlyForTheModelInUse(t *testing.T) {
	w := setUp(t, coretest.Always(testsuite.Say("done")), coretest.WithProfile("default", llm.Profile{Fallback: []string{"spare"}}), coretest.WithProfile("spare", llm.Profile{}),
		func(s *coretest.Settings) {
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
	coretest.WantFailure(t, w.Finish(agent.Request{Prompt: "go", Scope: agent.Scope{Tenant: "lapsed"}}), agent.CodeModelAuth, "the account is closed")
	w.Succeed(agent.Request{Prompt: "go"})
	w.WantRequests(1)
}
