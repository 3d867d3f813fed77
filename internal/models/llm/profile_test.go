package llm_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/models/llm"
)

// noEnvironment hides the variables that a profile's defaults read.
func noEnvironment(t *testing.T) {
	for _, name := range slices.Concat(llm.KeyVariables(), llm.URLVariables(), []string{"AWS_REGION", "GOOGLE_CLOUD_PROJECT"}) {
		t.Setenv(name, "")
	}
}

func TestDefaultsSuitTheProvider(t *testing.T) {
	noEnvironment(t)
	const local, azure = "http://localhost:11434/v1", "https://a.openai.azure.com"
	for _, c := range []struct {
		profile llm.Profile
		want    string
	}{
		{llm.Profile{Model: "gpt-6-sol"}, "responses https://api.openai.com/v1 OPENAI_API_KEY {128000 32000}"},
		{llm.Profile{Model: "gpt-4.1"}, "responses https://api.openai.com/v1 OPENAI_API_KEY {128000 8192}"},
		{llm.Profile{Model: "gpt-5", MaxTokensField: "max_tokens"}, "chat https://api.openai.com/v1 OPENAI_API_KEY {128000 32000}"},
		{llm.Profile{Model: "gpt-5", ExtraBody: map[string]any{"seed": 1}}, "chat https://api.openai.com/v1 OPENAI_API_KEY {128000 32000}"},
		{llm.Profile{Model: "d", BaseURL: azure + "/", Azure: &llm.Azure{}}, "responses " + azure + "/openai/v1 OPENAI_API_KEY {128000 32000}"},
		{llm.Profile{Model: "d", BaseURL: azure + "/openai/v1", Azure: &llm.Azure{}}, "responses " + azure + "/openai/v1 OPENAI_API_KEY {128000 32000}"},
		{llm.Profile{Model: "d", BaseURL: azure, Azure: &llm.Azure{APIVersion: "v9"}}, "chat " + azure + " OPENAI_API_KEY {128000 8192}"},
		{llm.Profile{Model: "llama", BaseURL: local + "/", ContextWindow: 4096}, "chat " + local + " OPENAI_API_KEY {4096 1024}"},
		{llm.Profile{Model: "claude-x", BaseURL: local}, "chat " + local + " OPENAI_API_KEY {128000 32000}"},
		{llm.Profile{Model: "claude-x"}, "anthropic https://api.anthropic.com ANTHROPIC_API_KEY {200000 32000}"},
		{llm.Profile{Model: "m", API: "Anthropic", BaseURL: local}, "anthropic http://localhost:11434 ANTHROPIC_API_KEY {128000 32000}"},
		{llm.Profile{Model: "gemini-x"}, "gemini https://generativelanguage.googleapis.com GEMINI_API_KEY {1048576 32000}"},
		{llm.Profile{Model: "us.claude-x", Bedrock: &llm.Bedrock{Region: "us-east-1"}}, "anthropic  AWS_BEARER_TOKEN_BEDROCK {200000 32000}"},
		{llm.Profile{Model: "claude-x", Vertex: &llm.Vertex{Project: "p"}}, "anthropic   {200000 32000}"},
	} {
		got := client(t, c.profile)
		same(t, c.want, fmt.Sprint(got.API, " ", got.BaseURL, " ", got.APIKeyEnv, " ", got.Limits()))
	}
}

func TestDefaultIsChosenByNamePrefixOrID(t *testing.T) {
	price := &llm.Price{Input: 1, Output: 2}
	profiles := map[string]llm.Profile{
		"default": {Model: "a", BaseURL: "http://localhost", Price: price},
		"other":   {Model: "b", Fallback: []string{"default", "third"}},
	}
	for name, want := range map[string]llm.Profile{
		"other":       {Model: "b", Fallback: []string{"third"}},
		"a":           {Model: "a", BaseURL: "http://localhost", Price: price},
		"qwen3:8b":    {Model: "qwen3:8b", BaseURL: "http://localhost"},
		"openai:a":    {Model: "a", Price: price},
		"openai:x":    {Model: "x"},
		"anthropic:x": {Model: "x", API: "anthropic"},
		"gemini:x:y":  {Model: "x:y", API: "gemini"},
	} {
		if got := llm.WithDefault(profiles, name)["default"]; !reflect.DeepEqual(want, got) {
			t.Errorf("%s gives %+v", name, got)
		}
	}
}

func TestPriceCountsEachKindOfToken(t *testing.T) {
	tokens := agent.Tokens{PromptTokens: 7e6, CachedTokens: 4e6, CacheWriteTokens: 2e6, CompletionTokens: 1e6, ReasoningTokens: 5e5}
	for want, price := range map[float64]llm.Price{
		3 + 2 + 8 + 15:    {Input: 3, Output: 15, CacheRead: new(0.5), CacheWrite: new(4.0)},
		3 + 12 + 7.5 + 15: {Input: 3, Output: 15},
		0:                 {},
	} {
		if got, priced := client(t, llm.Profile{Model: "m", Price: &price}).Cost(tokens); got != want || !priced {
			t.Errorf("%+v gives %v, want %v", price, got, want)
		}
	}
}

func TestBadProfileNamesItsFault(t *testing.T) {
	noEnvironment(t)
	for words, p := range map[string]llm.Profile{
		"model is required":     {},
		"http or https":         {Model: "m", BaseURL: "localhost:11434"},
		"no credentials":        {Model: "m", BaseURL: "https://me:s3cret@example.com"},
		"api_key_env":           {Model: "m", APIKeyEnv: "sk-s3cret"},
		"azure needs":           {Model: "m", Azure: &llm.Azure{}},
		`api is "rest"`:         {Model: "m", API: "rest"},
		"api anthropic has":     {Model: "claude-x", Effort: "minimal"},
		"needs a region":        {Model: "m", Bedrock: &llm.Bedrock{}},
		"id of a project":       {Model: "m", Vertex: &llm.Vertex{}},
		"vertex goes with":      {Model: "m", API: "chat", Vertex: &llm.Vertex{Project: "p"}},
		"both input and output": {Model: "m", Price: &llm.Price{Input: 1}},
		"each figure":           {Model: "m", Price: &llm.Price{Input: 1, Output: -1}},
		"max_tokens_field":      {Model: "m", MaxTokensField: "limit"},
		"context_window is":     {Model: "m", ContextWindow: -1},
		"max_output_tokens":     {Model: "m", ContextWindow: 100, MaxOutputTokens: 100},
		`"X-A"`:                 {Model: "m", Headers: map[string]string{"X-A": "s3cret\r\nX-B: 1"}},
		`set "messages"`:        {Model: "m", ExtraBody: map[string]any{"messages": nil}},
	} {
		if _, err := llm.New(p, nil); err == nil || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("got %v, want an error with %q and no secret", err, words)
		}
	}
}

func TestKeyIsRequiredOnlyWhereItIsKnownToBe(t *testing.T) {
	noEnvironment(t)
	for name, value := range map[string]string{"UNSET": "", "PADDED": " key\r\n"} {
		t.Setenv(name, value)
	}
	const custom = "http://localhost:1/v1"
	for _, c := range []struct {
		profile  llm.Profile
		key, err string
	}{
		{llm.Profile{BaseURL: custom}, "", ""},
		{llm.Profile{APIKeyEnv: "PADDED"}, "key", ""},
		{llm.Profile{API: "anthropic"}, "", "set ANTHROPIC_API_KEY"},
		{llm.Profile{API: "anthropic", BaseURL: custom}, "", ""},
		{llm.Profile{API: "gemini"}, "", "set GEMINI_API_KEY"},
		{llm.Profile{}, "", "set OPENAI_API_KEY"},
		{llm.Profile{BaseURL: custom, Azure: &llm.Azure{}}, "", "set OPENAI_API_KEY"},
		{llm.Profile{BaseURL: custom, APIKeyEnv: "UNSET"}, "", "set UNSET"},
	} {
		c.profile.Model = "m"
		key, err := client(t, c.profile).Key()
		if key != c.key || (err == nil) != (c.err == "") || err != nil && !strings.Contains(err.Error(), c.err) {
			t.Errorf("%+v: got %q and error %v", c.profile, key, err)
		}
	}
}
