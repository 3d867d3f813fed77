package llm

import (
	"maps"
	"slices"
	"strings"

	"github.com/reckon/reckon/agent"
)

// DefaultProfile is the name of the profile that serves a request which names none.
const DefaultProfile = "default"

// Profile says how to reach one model.
type Profile struct {
	// Model is the provider's id for the model; on Azure, the deployment's name. It is required.
	Model string `json:"model"`
	// API is "chat", "responses", "anthropic", "gemini", or a provider that the worker's author
	// added. Empty means "responses" at OpenAI and Azure, the model's own API for Claude and
	// Gemini where there is no base URL, and otherwise "chat".
	API string `json:"api,omitempty"`
	// BaseURL is the API's root. Empty means $OPENAI_BASE_URL, $ANTHROPIC_BASE_URL or
	// $GOOGLE_GEMINI_BASE_URL, by the API, or else that provider itself.
	BaseURL string `json:"base_url,omitempty"`
	// APIKeyEnv names the variable that holds the key, which must then be set. Empty means
	// OPENAI_API_KEY, ANTHROPIC_API_KEY or GEMINI_API_KEY, which other servers do not require.
	APIKeyEnv string `json:"api_key_env,omitempty"`
	// Azure, Bedrock and Vertex select a cloud's routes and authentication. At most one is set.
	Azure   *Azure   `json:"azure,omitempty"`
	Bedrock *Bedrock `json:"bedrock,omitempty"`
	Vertex  *Vertex  `json:"vertex,omitempty"`

	// Effort is how hard the model thinks, such as "low" or "high". Empty means its own default.
	Effort string `json:"effort,omitempty"`
	// ContextWindow is how many tokens the model holds. Zero asks the endpoint.
	ContextWindow int `json:"context_window,omitempty"`
	// MaxOutputTokens bounds one reply, reasoning included. Zero means 32000 for a model that is
	// known to reason and 8192 for another, or a quarter of the window if that is less.
	MaxOutputTokens int `json:"max_output_tokens,omitempty"`
	// MaxTokensField is the name under which Chat Completions gets that bound: "max_tokens" or
	// "max_completion_tokens". Empty means the latter for OpenAI, Azure and OpenAI's reasoning models.
	MaxTokensField string `json:"max_tokens_field,omitempty"`
	// Vision says whether the model accepts images. Nil means yes, except for families known not to.
	Vision *bool `json:"vision,omitempty"`
	// PDF says whether the model accepts PDFs. Nil means the same as for images.
	PDF *bool `json:"pdf,omitempty"`
	// Headers are set on every request.
	Headers map[string]string `json:"headers,omitempty"`
	// ExtraBody sets top-level fields of every request. A nil value removes the field.
	ExtraBody map[string]any `json:"extra_body,omitempty"`

	// FirstByteTimeout bounds the wait for the model's first output. Zero means 5 minutes, or 10
	// with Gemini.
	FirstByteTimeout agent.Duration `json:"first_byte_timeout,omitempty"`
	// IdleTimeout bounds each later pause. Keep-alives do not end a pause. Zero means 3 minutes
	// with Chat Completions, and 10 with the APIs that think in silence.
	IdleTimeout agent.Duration `json:"idle_timeout,omitempty"`
	// Fallback names the profiles to ask, in order, while this one cannot answer.
	Fallback []string `json:"fallback,omitempty"`
	// RetryFor is how long a run that has had a reply waits out an outage. Nil means 15 minutes.
	RetryFor *agent.Duration `json:"retry_for,omitempty"`
	// MaxConcurrent limits the calls that one worker makes at once. Others queue. Zero means 256 for
	// each core.
	MaxConcurrent int `json:"max_concurrent,omitempty"`
	// SummaryModel names the profile that writes this one's summaries. Empty means this one.
	SummaryModel string `json:"summary_model,omitempty"`

	// Price is nil if it is not known. Cost is then counted only where the provider reports it.
	Price *Price `json:"price,omitempty"`

	// keyUnnamed remembers that APIKeyEnv holds the default, not the operator's choice.
	keyUnnamed bool
}

// Azure holds the settings of an Azure OpenAI resource.
type Azure struct {
	// APIVersion selects the older routes, which need one. Empty means the v1 routes.
	APIVersion string `json:"api_version,omitempty"`
	// Entra sends the key as a Microsoft Entra bearer token. False sends it as api-key.
	Entra bool `json:"entra,omitempty"`
}

// Bedrock holds the settings for Claude on Amazon Bedrock. The key is a Bedrock API key, by
// default $AWS_BEARER_TOKEN_BEDROCK. Without one, AWS's default credentials sign each request.
type Bedrock struct {
	// Region is empty for $AWS_REGION.
	Region string `json:"region,omitempty"`
}

// Vertex holds the settings for Gemini or Claude on Vertex AI. The key is an access token.
// Without one, Google's application default credentials are used.
type Vertex struct {
	// Project is empty for $GOOGLE_CLOUD_PROJECT.
	Project string `json:"project,omitempty"`
	// Region is empty for "global".
	Region string `json:"region,omitempty"`
}

// apiOfPrefix returns the API that a word before a model's id stands for. OpenAI has two, so its
// API is left to the defaults.
func apiOfPrefix(prefix string) (name string, known bool) {
	api, _ := apiNamed(prefix)
	return api.Name, api.Family != "" || prefix == "openai"
}

// WithDefault returns the profiles with name as their default. It is a profile's name, or an id
// after "openai:", "anthropic:" or "gemini:", or else an id at the default profile's endpoint.
func WithDefault(profiles map[string]Profile, name string) map[string]Profile {
	all := map[string]Profile{}
	maps.Copy(all, profiles)
	all[DefaultProfile] = choose(profiles, name)
	return all
}

// priceOf returns the price that one of the profiles gives a model, or nil.
func priceOf(profiles map[string]Profile, model string) *Price {
	for _, name := range slices.Sorted(maps.Keys(profiles)) {
		if profile := profiles[name]; profile.Model == model && profile.Price != nil {
			return profile.Price
		}
	}
	return nil
}

func choose(profiles map[string]Profile, name string) Profile {
	if chosen, known := profiles[name]; known {
		isItself := func(fallback string) bool { return fallback == DefaultProfile }
		chosen.Fallback = slices.DeleteFunc(slices.Clone(chosen.Fallback), isItself)
		return chosen
	}
	prefix, id, prefixed := strings.Cut(name, ":")
	if api, known := apiOfPrefix(prefix); known && prefixed {
		return Profile{Model: id, API: api, Price: priceOf(profiles, id)}
	}
	chosen := profiles[DefaultProfile]
	if chosen.Model != "" && chosen.Model != name {
		chosen.Price = nil // It is another model's.
	}
	chosen.Model = name
	return chosen
}
