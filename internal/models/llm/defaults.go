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
)

// The built-in APIs.
const (
	apiChat      = "chat"
	apiResponses = "responses"
	apiAnthropic = "anthropic"
	apiGemini    = "gemini"
)

const (
	maxTokens           = "max_tokens"
	maxCompletionTokens = "max_completion_tokens"

	openAIHost     = "api.openai.com"
	anthropicHost  = "api.anthropic.com"
	geminiHost     = "generativelanguage.googleapis.com"
	openRouterHost = "openrouter.ai"
	mistralHost    = "api.mistral.ai"

	bedrockKeyEnv = "AWS_BEARER_TOKEN_BEDROCK"
)

// A home is where an API is served unless a profile says otherwise.
type home struct {
	url string
	// urlEnv and keyEnv are the variables that the provider's own SDKs read.
	urlEnv, keyEnv string
	// efforts are the levels that the API knows.
	efforts []string
}

var (
	openAIHome = home{"https://" + openAIHost + "/v1", "OPENAI_BASE_URL", "OPENAI_API_KEY", []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}}

	homes = map[string]home{
		apiChat:      openAIHome,
		apiResponses: openAIHome,
		apiAnthropic: {"https://" + anthropicHost, "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", []string{"low", "medium", "high", "xhigh", "max"}},
		apiGemini:    {"https://" + geminiHost, "GOOGLE_GEMINI_BASE_URL", "GEMINI_API_KEY", []string{"minimal", "low", "medium", "high", "xhigh"}},
	}
)

// KeyVariables names the variables from which a profile may take its key unasked.
func KeyVariables() []string {
	return []string{openAIHome.keyEnv, homes[apiAnthropic].keyEnv, homes[apiGemini].keyEnv, bedrockKeyEnv}
}

// URLVariables names the variables from which a profile may take its base URL.
func URLVariables() []string {
	return []string{openAIHome.urlEnv, homes[apiAnthropic].urlEnv, homes[apiGemini].urlEnv}
}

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
	p.API = cmp.Or(strings.ToLower(p.API), p.likelyAPI())
	p.Effort = strings.ToLower(p.Effort)
	p = p.withEndpoint()
	if p.MaxTokensField == "" {
		p.MaxTokensField = maxTokens
		if p.atOpenAI() || openAIReasoner.MatchString(p.Model) {
			p.MaxTokensField = maxCompletionTokens
		}
	}

	firstByte := 5 * time.Minute
	idle := 10 * time.Minute
	switch p.API {
	case apiChat:
		idle = 3 * time.Minute
	case apiGemini: // It sends a call only once it is whole.
		firstByte = idle
	}
	p.FirstByteTimeout = cmp.Or(p.FirstByteTimeout, agent.Duration(firstByte))
	p.IdleTimeout = cmp.Or(p.IdleTimeout, agent.Duration(idle))
	p.RetryFor = cmp.Or(p.RetryFor, new(agent.Duration(15*time.Minute)))
	return p
}

func (p Profile) likelyAPI() string {
	p.BaseURL = cmp.Or(p.BaseURL, variable(openAIHome.urlEnv))
	nowhere := p.BaseURL == "" && p.Azure == nil
	isClaude := strings.HasPrefix(p.Model, "claude-")
	switch {
	case p.Bedrock != nil, isClaude && (nowhere || p.Vertex != nil):
		return apiAnthropic
	case p.Vertex != nil, nowhere && strings.HasPrefix(p.Model, "gemini-"):
		return apiGemini
	case p.needsChat():
		return apiChat
	case nowhere, p.atOpenAI(), needsResponses.MatchString(p.Model):
		return apiResponses
	}
	return apiChat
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
	usual := homes[p.API]
	switch {
	case p.Bedrock != nil:
		p.Bedrock = &Bedrock{Region: cmp.Or(p.Bedrock.Region, variable("AWS_REGION"))}
		usual = home{keyEnv: bedrockKeyEnv}
	case p.Vertex != nil:
		p.Vertex = &Vertex{Project: cmp.Or(p.Vertex.Project, variable("GOOGLE_CLOUD_PROJECT")), Region: cmp.Or(p.Vertex.Region, "global")}
		usual = home{}
	}
	if p.APIKeyEnv == "" {
		p.APIKeyEnv = usual.keyEnv
		p.keyUnnamed = true
	}
	p.BaseURL = strings.TrimRight(cmp.Or(p.BaseURL, variable(usual.urlEnv), usual.url), "/")
	switch {
	case p.API == apiAnthropic || p.API == apiGemini:
		p.BaseURL = versionSuffix.ReplaceAllString(p.BaseURL, "") // Their SDKs add it.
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
	return p.atOpenAI() || p.inCloud() || p.API == apiGemini || p.host() == "api.anthropic.com"
}

func (p Profile) inCloud() bool { return p.Bedrock != nil || p.Vertex != nil }

// origin names who can read a reply's signatures. The model is part of it, since one gateway
// fronts many providers.
func (p Profile) origin() string { return p.API + " " + p.host() + " " + p.Model }
