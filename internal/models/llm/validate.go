package llm

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/reckon/reckon/internal/models/providers"
)

var (
	headerName   = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")
	variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	// cloudName matches a region or a project, which become parts of a URL.
	cloudName = regexp.MustCompile(`^[a-z0-9][a-z0-9.:-]*$`)

	// ownedFields carry the conversation or decide the reply's form, so extra_body may not set them.
	ownedFields = []string{"model", "messages", "input", "instructions", "tools", "stream", "n"}
)

// validate checks a profile with its defaults. It quotes neither the URL, nor a header's value,
// nor a bad api_key_env: any may hold a secret.
func (p Profile) validate() error {
	if strings.TrimSpace(p.Model) == "" {
		return errors.New("model is required")
	}
	return cmp.Or(p.validateEndpoint(), p.validateCloud(), p.validateLimits(), p.validateExtras())
}

func (p Profile) validateEndpoint() error {
	name := "base_url"
	if variable := p.traits().URLVariable; variable != "" {
		name += " (or " + variable + ")"
	}
	base, err := url.Parse(p.BaseURL)
	switch {
	case p.APIKeyEnv != "" && !variableName.MatchString(p.APIKeyEnv):
		return errors.New("api_key_env must be the name of an environment variable, not the key itself")
	case p.BaseURL == "":
		return nil
	case err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https":
		return fmt.Errorf("%s must be an http or https URL, such as http://localhost:11434/v1", name)
	case base.User != nil || strings.ContainsAny(p.BaseURL, "?#"):
		return fmt.Errorf("%s must hold no credentials, query or fragment; use api_key_env, headers or azure.api_version", name)
	}
	return nil
}

func (p Profile) validateCloud() error {
	clouds := p.traits().Clouds
	switch {
	case p.Azure != nil && !slices.Contains(clouds, providers.Azure):
		return fmt.Errorf("azure goes with api %s, and not with %s", apisIn(providers.Azure), p.API)
	case p.Azure != nil && p.host() == openAIHost:
		return errors.New("azure needs a base_url, such as https://NAME.openai.azure.com")
	case p.Bedrock != nil && (!slices.Contains(clouds, providers.Bedrock) || p.Vertex != nil):
		return fmt.Errorf("bedrock goes with api %s, and with no other cloud", apisIn(providers.Bedrock))
	case p.Bedrock != nil && !cloudName.MatchString(p.Bedrock.Region):
		return errors.New("bedrock needs a region (or AWS_REGION), such as us-east-1")
	case p.Vertex != nil && !slices.Contains(clouds, providers.Vertex):
		return fmt.Errorf("vertex goes with api %s, and not with %s", apisIn(providers.Vertex), p.API)
	case p.Vertex != nil && !cloudName.MatchString(p.Vertex.Project):
		return errors.New("vertex needs the id of a project (or GOOGLE_CLOUD_PROJECT)")
	case p.Vertex != nil && !cloudName.MatchString(p.Vertex.Region):
		return errors.New("vertex.region must be a region's name, such as europe-west1")
	}
	return nil
}

func (p Profile) validateLimits() error {
	efforts := p.traits().Efforts
	switch {
	case p.Effort != "" && efforts != nil && !slices.Contains(efforts, p.Effort):
		return fmt.Errorf("effort is %q, but api %s has: %s", p.Effort, p.API, strings.Join(efforts, ", "))
	case p.MaxTokensField != maxTokens && p.MaxTokensField != maxCompletionTokens:
		return fmt.Errorf("max_tokens_field is %q, but must be %s or %s", p.MaxTokensField, maxTokens, maxCompletionTokens)
	case p.ContextWindow < 0:
		return fmt.Errorf("context_window is %d, but must be positive", p.ContextWindow)
	case p.MaxOutputTokens < 0:
		return fmt.Errorf("max_output_tokens is %d, but must be positive", p.MaxOutputTokens)
	case p.ContextWindow > 0 && p.MaxOutputTokens >= p.ContextWindow:
		return fmt.Errorf("max_output_tokens is %d, but must be less than context_window (%d)", p.MaxOutputTokens, p.ContextWindow)
	case p.FirstByteTimeout < 0 || p.IdleTimeout < 0 || *p.RetryFor < 0:
		return errors.New("first_byte_timeout, idle_timeout and retry_for must be positive")
	case p.Price != nil:
		return p.Price.validate()
	}
	return nil
}

func (p Profile) validateExtras() error {
	if _, builtIn := apiNamed(p.API); !builtIn && len(p.Headers)+len(p.ExtraBody) > 0 {
		return fmt.Errorf("headers and extra_body are for the built-in APIs, and would not reach %s", p.API)
	}
	for _, name := range slices.Sorted(maps.Keys(p.Headers)) {
		if !headerName.MatchString(name) || strings.ContainsFunc(p.Headers[name], unicode.IsControl) {
			return fmt.Errorf("headers: %q is not a header name, or its value has a control character", name)
		}
	}
	for _, name := range slices.Concat(ownedFields, p.traits().OwnedFields) {
		if _, ok := p.ExtraBody[name]; ok {
			return fmt.Errorf("extra_body may not set %q", name)
		}
	}
	if _, err := json.Marshal(p.ExtraBody); err != nil {
		return fmt.Errorf("extra_body: %w", err)
	}
	return nil
}
