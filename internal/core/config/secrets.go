package config

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/models/llm"
	"github.com/reckon/reckon/internal/system/outbound"
	"github.com/reckon/reckon/internal/text/redact"
	"github.com/reckon/reckon/internal/tools/mcp"
	"github.com/reckon/reckon/internal/tools/websearch"
)

// Secrets knows every secret that the worker has been given, and keeps them out of text.
type Secrets struct {
	Redactor *redact.Redactor
	// credentials is the worker's function, or nil.
	credentials func(context.Context, agent.Credential) (string, error)
}

// NewSecrets starts from the secrets in the configuration and the environment.
func NewSecrets(c *Config, credentials func(context.Context, agent.Credential) (string, error)) *Secrets {
	return &Secrets{Redactor: redact.New(secretsOf(c)...), credentials: credentials}
}

func secretsOf(c *Config) []string {
	secrets := slices.Concat(mcp.Secrets(c.MCPServers), websearch.Secrets(c.WebSearch), outbound.ProxyPasswords())
	variables := []string{"TEMPORAL_API_KEY", cmp.Or(c.E2B.APIKeyEnv, "E2B_API_KEY"), c.Git.TokenEnv, c.Webhook.SecretEnv, c.Encryption.TokenEnv}
	variables = append(variables, llm.KeyVariables()...)
	addHeaders := func(headers map[string]string) {
		for name, value := range headers {
			secrets = append(secrets, redact.Secrets(name, value)...)
		}
	}
	for _, model := range c.Models {
		variables = append(variables, model.APIKeyEnv)
		addHeaders(model.Headers)
	}
	for _, remoteAgent := range c.RemoteAgents {
		addHeaders(remoteAgent.Headers)
	}
	for _, key := range c.Encryption.Keys {
		variables = append(variables, key.Env)
	}
	for _, token := range c.HTTP.Tokens {
		variables = append(variables, token.Env)
	}
	for _, name := range variables {
		secrets = append(secrets, os.Getenv(name))
	}
	if location, err := url.Parse(c.Store); err == nil {
		password, _ := location.User.Password()
		secrets = append(secrets, password)
	}
	return secrets
}

// Redact takes the secrets out of text.
func (s *Secrets) Redact(text string) string { return s.Redactor.String(text) }

// LogField is [zap.Error] without the secrets.
func (s *Secrets) LogField(err error) zap.Field { return zap.String("error", s.Redact(err.Error())) }

// HasCredentials reports whether the worker has a function that gives secrets for each run.
func (s *Secrets) HasCredentials() bool { return s.credentials != nil }

// Credential asks that function, if there is one. Empty means that the environment's secret applies.
func (s *Secrets) Credential(ctx context.Context, wanted agent.Credential) (string, error) {
	if s.credentials == nil {
		return "", nil
	}
	secret, err := s.credentials(ctx, wanted)
	if err != nil {
		return "", fmt.Errorf("the %s credential for %s was refused: %w", wanted.Kind, wanted.Name, err)
	}
	s.Redactor.Add(secret)
	password := secret[strings.LastIndex(secret, ":")+1:]
	s.Redactor.Add(password)
	return secret, nil
}
