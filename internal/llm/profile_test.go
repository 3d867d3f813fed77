package llm_test

import (
	"strings"
	"testing"

	"github.com/reckon/reckon/internal/llm"
)

func TestDefaultsAndTheAssumedWindow(t *testing.T) {
	t.Setenv("OPENAI_BASE_URL", "http://localhost:11434/v1/")
	p, warnings, err := llm.Complete(llm.Profile{Model: "qwen3"})
	if err != nil {
		t.Fatal(err)
	}
	same(t, []any{"http://localhost:11434/v1", "OPENAI_API_KEY", "chat", "max_tokens", 128000, 8192},
		[]any{p.BaseURL, p.APIKeyEnv, p.API, p.MaxTokensField, p.ContextWindow, p.MaxOutputTokens})
	holds(t, strings.Join(warnings, ""), "set context_window")

	p, warnings, err = llm.Complete(llm.Profile{Model: "gpt-5", ContextWindow: 4096})
	same(t, []any{nil, 0, 1024, "max_completion_tokens"}, []any{err, len(warnings), p.MaxOutputTokens, p.MaxTokensField})
}

func TestBadProfileNamesItsFault(t *testing.T) {
	t.Setenv("OPENAI_BASE_URL", "")
	for words, p := range map[string]llm.Profile{
		"model is required": {},
		"http or https":     {Model: "m", BaseURL: "localhost:11434"},
		"no credentials":    {Model: "m", BaseURL: "https://me:s3cret@example.com"},
		"api_key_env":       {Model: "m", APIKeyEnv: "sk-s3cret"},
		"azure needs":       {Model: "m", Azure: &llm.Azure{}},
		`api is "rest"`:     {Model: "m", API: "rest"},
		"max_tokens_field":  {Model: "m", MaxTokensField: "limit"},
		"context_window is": {Model: "m", ContextWindow: -1},
		"max_output_tokens": {Model: "m", ContextWindow: 100, MaxOutputTokens: 100},
		`"X-A"`:             {Model: "m", Headers: map[string]string{"X-A": "s3cret\r\nX-B: 1"}},
		`set "messages"`:    {Model: "m", ExtraBody: map[string]any{"messages": nil}},
	} {
		if _, _, err := llm.Complete(p); err == nil || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("got %v, want an error with %q and no secret", err, words)
		}
	}
}

func TestKeyIsRequiredOnlyWhereItIsKnownToBe(t *testing.T) {
	for name, value := range map[string]string{"OPENAI_BASE_URL": "", "OPENAI_API_KEY": "", "UNSET": "", "PADDED": " key\r\n"} {
		t.Setenv(name, value)
	}
	const custom = "http://localhost:1/v1"
	for _, c := range []struct {
		profile  llm.Profile
		key, err string
	}{
		{llm.Profile{BaseURL: custom}, "", ""},
		{llm.Profile{APIKeyEnv: "PADDED"}, "key", ""},
		{llm.Profile{}, "", "set OPENAI_API_KEY"},
		{llm.Profile{BaseURL: custom, Azure: &llm.Azure{}}, "", "set OPENAI_API_KEY"},
		{llm.Profile{BaseURL: custom, APIKeyEnv: "UNSET"}, "", "set UNSET"},
	} {
		c.profile.Model = "m"
		p, _, err := llm.Complete(c.profile)
		if err != nil {
			t.Fatal(err)
		}
		key, err := llm.Key(p)
		if key != c.key || (err == nil) != (c.err == "") || err != nil && !strings.Contains(err.Error(), c.err) {
			t.Errorf("%+v: got %q and error %v", c.profile, key, err)
		}
	}
}
