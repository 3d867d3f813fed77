package llm

import (
	"cmp"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/models/providers"
	"github.com/reckon/reckon/internal/models/providers/anthropic"
	"github.com/reckon/reckon/internal/models/providers/gemini"
	"github.com/reckon/reckon/internal/models/providers/openai"
)

const (
	maxTokens           = "max_tokens"
	maxCompletionTokens = "max_completion_tokens"

	openAIHost     = "api.openai.com"
	openRouterHost = "openrouter.ai"
	mistralHost    = "api.mistral.ai"

	bedrockKeyEnv = "AWS_BEARER_TOKEN_BEDROCK"
)

var (
	openAIReasoner = regexp.MustCompile(`^(o[134]|gpt-[5-9])`)
	// needsResponses matches the models that refuse tools on Chat Completions, wherever they are.
	needsResponses = regexp.MustCompile(`^gpt-[6-9]`)
	versionSuffix  = regexp.MustCompile(`/v1(beta1?)?$`)

	// chatOnlyFields are those of extra_body that the Responses API refuses.
	chatOnlyFields = []string{
		"audio", "data_sources", "frequency_penalty", "logit_bias", "logprobs", maxCompletionTokens, maxTokens, "modalities",
		"prediction", "presence_penalty", "reasoning_effort", "response_format", "seed", "stop", "stream_options",
		"verbosity", "web_search_options",
	}
)

func variable(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// withDefaults leaves out the window and the output limit, of which the endpoint is asked.
func (p Profile) withDefaults() Profile {
	p.API = cmp.Or(strings.ToLower(p.API), p.likelyAPI().Name)
	p.Effort = strings.ToLower(p.Effort)
	p = p.withEndpoint()
	if p.MaxTokensField == "" {
		p.MaxTokensField = maxTokens
		if p.atOpenAI() || openAIReasoner.MatchString(p.Model) {
			p.MaxTokensField = maxCompletionTokens
		}
	}

	api := p.traits()
	p.FirstByteTimeout = cmp.Or(p.FirstByteTimeout, agent.Duration(api.FirstByteTimeout), agent.Duration(5*time.Minute))
	p.IdleTimeout = cmp.Or(p.IdleTimeout, agent.Duration(api.IdleTimeout), agent.Duration(10*time.Minute))
	p.RetryFor = cmp.Or(p.RetryFor, new(agent.Duration(15*time.Minute)))
	return p
}

// likelyAPI chooses for a profile that names none.
func (p Profile) likelyAPI() providers.API {
	p.BaseURL = cmp.Or(p.BaseURL, variable(openai.ChatAPI.URLVariable))
	nowhere := p.BaseURL == "" && p.Azure == nil
	own, hasOwn := apiOfModel(p.Model)
	switch {
	case p.Bedrock != nil:
		return anthropic.API
	case hasOwn && (nowhere || p.Vertex != nil):
		return own
	case p.Vertex != nil:
		return gemini.API
	case p.needsChat():
		return openai.ChatAPI
	case nowhere, p.atOpenAI(), needsResponses.MatchString(p.Model):
		return openai.ResponsesAPI
	}
	return openai.ChatAPI
}

// needsChat reports whether the profile has a setting that only Chat Completions understands.
func (p Profile) needsChat() bool {
	isSet := func(field string) bool {
		_, set := p.ExtraBody[field]
		return set
	}
	return p.MaxTokensField != "" || p.Azure != nil && p.Azure.APIVersion != "" || slices.ContainsFunc(chatOnlyFields, isSet)
}

func (p Profile) withEndpoint() Profile {
	usual := p.traits()
	switch {
	case p.Bedrock != nil:
		p.Bedrock = &Bedrock{Region: cmp.Or(p.Bedrock.Region, variable("AWS_REGION"))}
		usual = providers.API{KeyVariable: bedrockKeyEnv}
	case p.Vertex != nil:
		p.Vertex = &Vertex{Project: cmp.Or(p.Vertex.Project, variable("GOOGLE_CLOUD_PROJECT")), Region: cmp.Or(p.Vertex.Region, "global")}
		usual = providers.API{}
	}
	if p.APIKeyEnv == "" {
		p.APIKeyEnv = usual.KeyVariable
		p.keyUnnamed = true
	}
	p.BaseURL = strings.TrimRight(cmp.Or(p.BaseURL, variable(usual.URLVariable), usual.URL), "/")
	switch {
	case p.traits().AddsVersion:
		p.BaseURL = versionSuffix.ReplaceAllString(p.BaseURL, "")
	case p.Azure != nil:
		p.BaseURL = strings.TrimSuffix(strings.TrimSuffix(p.BaseURL, "/openai/v1"), "/openai")
		if p.Azure.APIVersion == "" {
			p.BaseURL += "/openai/v1"
		}
	}
	return p
}

func (p Profile) host() string {
	base, err := url.Parse(p.BaseURL)
	switch {
	case p.BaseURL == "" && p.Bedrock != nil:
		return "Bedrock"
	case p.BaseURL == "" && p.Vertex != nil:
		return "Vertex AI"
	case p.BaseURL == "":
		return p.API
	case err != nil:
		return ""
	}
	return base.Host
}

// atOpenAI reports whether the endpoint is OpenAI's own, in any region, or Azure's.
func (p Profile) atOpenAI() bool {
	host := "." + p.host()
	return p.Azure != nil || strings.HasSuffix(host, "."+openAIHost) || strings.HasSuffix(host, ".openai.azure.com")
}

// atVendor reports whether the model's own maker serves it, and so has a parser for its reasoning.
func (p Profile) atVendor() bool {
	return p.atOpenAI() || p.inCloud() || p.traits().SeparatesReasoning || p.host() == anthropic.API.Host()
}

func (p Profile) inCloud() bool { return p.Bedrock != nil || p.Vertex != nil }

// origin names who can read a reply's signatures. The model is part of it, since one gateway
// fronts many providers.
func (p Profile) origin() string { return p.API + " " + p.host() + " " + p.Model }
