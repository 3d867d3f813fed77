package llm

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/reckon/reckon/agent"
)

// Profile says how to reach one model.
type Profile struct {
	// Model is the provider's id for the model; on Azure, the deployment's name. It is required.
	Model string `json:"model"`
	// BaseURL is the API's root. Empty means $OPENAI_BASE_URL, or else OpenAI.
	BaseURL string `json:"base_url,omitempty"`
	// APIKeyEnv names the variable that holds the key, which must then be set. Empty means
	// OPENAI_API_KEY, which only OpenAI and Azure require.
	APIKeyEnv string `json:"api_key_env,omitempty"`
	// API is "chat" (Chat Completions) or "responses". Empty means "chat".
	API string `json:"api,omitempty"`
	// ContextWindow is how many tokens the model holds. Zero assumes 128000, with a warning.
	ContextWindow int `json:"context_window,omitempty"`
	// MaxOutputTokens bounds one reply. Zero means 8192, or a quarter of the window if that is less.
	MaxOutputTokens int `json:"max_output_tokens,omitempty"`
	// MaxTokensField is the name under which Chat Completions gets that bound: "max_tokens" or
	// "max_completion_tokens". Empty means the latter for OpenAI, Azure and OpenAI's reasoning models.
	MaxTokensField string `json:"max_tokens_field,omitempty"`
	// Vision says whether the model accepts images. Nil means yes, except for families known not to.
	Vision *bool `json:"vision,omitempty"`
	// Azure selects Azure OpenAI's routes and authentication. Nil means OpenAI's.
	Azure *Azure `json:"azure,omitempty"`
	// Headers are set on every request.
	Headers map[string]string `json:"headers,omitempty"`
	// ExtraBody sets top-level fields of every request. A nil value removes the field.
	ExtraBody map[string]any `json:"extra_body,omitempty"`
	// FirstByteTimeout bounds the wait for the model's first output. Zero means 5 minutes.
	FirstByteTimeout agent.Duration `json:"first_byte_timeout,omitempty"`
	// IdleTimeout bounds each later pause. Keep-alives do not end a pause. Zero means 3 minutes.
	IdleTimeout agent.Duration `json:"idle_timeout,omitempty"`
	// SummaryModel names the profile that writes this one's summaries. Empty means this one.
	SummaryModel string `json:"summary_model,omitempty"`

	// keyUnnamed remembers that APIKeyEnv holds the default, not the operator's choice.
	keyUnnamed bool
}

// Azure holds the settings of an Azure OpenAI resource.
type Azure struct {
	// APIVersion is the api-version of every request. Empty means "2025-04-01-preview".
	APIVersion string `json:"api_version,omitempty"`
	// Entra sends the key as a Microsoft Entra bearer token. False sends it as api-key.
	Entra bool `json:"entra,omitempty"`
}

const (
	apiChat      = "chat"
	apiResponses = "responses"

	maxTokens           = "max_tokens"
	maxCompletionTokens = "max_completion_tokens"

	openAIHost    = "api.openai.com"
	assumedWindow = 128_000
)

var (
	reasoningModel = regexp.MustCompile(`^(o[134]|gpt-[5-9])`)
	textOnlyModel  = regexp.MustCompile(`(?i)deepseek-(chat|reasoner|r1|v3)|gpt-oss|gpt-3\.5|o[13]-mini|coder|codestral`)
	headerName     = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")
	variableName   = regexp.MustCompile(`^[A-Za-z_]\w*$`)

	// ownedFields carry the conversation or decide the reply's form, so extra_body may not set them.
	ownedFields = []string{"model", "messages", "input", "instructions", "tools", "stream", "n"}
)

// Complete returns p with its defaults applied, and checks it.
func Complete(p Profile) (_ Profile, warnings []string, err error) {
	if p.ContextWindow == 0 {
		warnings = append(warnings, fmt.Sprintf("the context window of %q is assumed to be %d tokens; set context_window, "+
			"since some servers (Ollama) silently drop what does not fit", p.Model, assumedWindow))
	}
	p = p.withDefaults()
	return p, warnings, p.validate()
}

func (p Profile) withDefaults() Profile {
	p.BaseURL = strings.TrimRight(cmp.Or(p.BaseURL, strings.TrimSpace(os.Getenv("OPENAI_BASE_URL")), "https://"+openAIHost+"/v1"), "/")
	if p.APIKeyEnv == "" {
		p.APIKeyEnv, p.keyUnnamed = "OPENAI_API_KEY", true
	}
	p.API = cmp.Or(p.API, apiChat)
	p.ContextWindow = cmp.Or(p.ContextWindow, assumedWindow)
	p.MaxOutputTokens = cmp.Or(p.MaxOutputTokens, min(8192, p.ContextWindow/4))
	if p.MaxTokensField == "" {
		p.MaxTokensField = maxTokens
		if p.hosted() || reasoningModel.MatchString(p.Model) {
			p.MaxTokensField = maxCompletionTokens
		}
	}
	if p.Azure != nil {
		p.Azure = &Azure{APIVersion: cmp.Or(p.Azure.APIVersion, "2025-04-01-preview"), Entra: p.Azure.Entra}
	}
	p.FirstByteTimeout = cmp.Or(p.FirstByteTimeout, agent.Duration(5*time.Minute))
	p.IdleTimeout = cmp.Or(p.IdleTimeout, agent.Duration(3*time.Minute))
	return p
}

// validate quotes neither the URL, nor a header's value, nor a bad api_key_env: any may hold a secret.
func (p Profile) validate() error {
	base, err := url.Parse(p.BaseURL)
	switch {
	case err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https":
		return errors.New("base_url (or OPENAI_BASE_URL) must be an http or https URL, such as http://localhost:11434/v1")
	case base.User != nil || strings.ContainsAny(p.BaseURL, "?#"):
		return errors.New("base_url (or OPENAI_BASE_URL) must hold no credentials, query or fragment; use api_key_env, headers or azure.api_version")
	case p.Azure != nil && base.Host == openAIHost:
		return errors.New("azure needs a base_url, such as https://NAME.openai.azure.com")
	case strings.TrimSpace(p.Model) == "":
		return errors.New("model is required")
	case !variableName.MatchString(p.APIKeyEnv):
		return errors.New("api_key_env must be the name of an environment variable, not the key itself")
	case p.API != apiChat && p.API != apiResponses:
		return fmt.Errorf("api is %q, but must be %s or %s", p.API, apiChat, apiResponses)
	case p.MaxTokensField != maxTokens && p.MaxTokensField != maxCompletionTokens:
		return fmt.Errorf("max_tokens_field is %q, but must be %s or %s", p.MaxTokensField, maxTokens, maxCompletionTokens)
	case p.ContextWindow < 0:
		return fmt.Errorf("context_window is %d, but must be positive", p.ContextWindow)
	case p.MaxOutputTokens <= 0 || p.MaxOutputTokens >= p.ContextWindow:
		return fmt.Errorf("max_output_tokens is %d, but must be positive and less than context_window (%d)", p.MaxOutputTokens, p.ContextWindow)
	case p.FirstByteTimeout < 0 || p.IdleTimeout < 0:
		return errors.New("first_byte_timeout and idle_timeout must be positive")
	}
	for _, name := range slices.Sorted(maps.Keys(p.Headers)) {
		if !headerName.MatchString(name) || strings.ContainsFunc(p.Headers[name], unicode.IsControl) {
			return fmt.Errorf("headers: %q is not a header name, or its value has a control character", name)
		}
	}
	for _, name := range ownedFields {
		if _, ok := p.ExtraBody[name]; ok {
			return fmt.Errorf("extra_body may not set %q", name)
		}
	}
	if _, err := json.Marshal(p.ExtraBody); err != nil {
		return fmt.Errorf("extra_body: %w", err)
	}
	return nil
}

// Key returns the profile's key from the environment. It is empty for a server that may need none.
func Key(p Profile) (string, error) {
	p = p.withDefaults()
	key := strings.TrimSpace(os.Getenv(p.APIKeyEnv))
	switch {
	case key == "" && (p.hosted() || !p.keyUnnamed):
		return "", fmt.Errorf("no API key for %s: set %s", p.host(), p.APIKeyEnv)
	case strings.ContainsFunc(key, unicode.IsControl):
		return "", fmt.Errorf("the API key in %s has a control character", p.APIKeyEnv)
	}
	return key, nil
}

// SeesImages reports whether the profile's model accepts images.
func SeesImages(p Profile) bool {
	if p.Vision != nil {
		return *p.Vision
	}
	return !textOnlyModel.MatchString(p.Model)
}

func (p Profile) host() string {
	base, err := url.Parse(p.BaseURL)
	if err != nil {
		return ""
	}
	return base.Host
}

func (p Profile) hosted() bool { return p.Azure != nil || p.host() == openAIHost }

// origin names who can read a reply's signatures. The model is part of it, since one gateway
// fronts many providers.
func (p Profile) origin() string { return p.API + " " + p.host() + " " + p.Model }
