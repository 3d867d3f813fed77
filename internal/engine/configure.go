package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"sync"

	"go.uber.org/zap"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/models/llm"
	"github.com/reckon/reckon/internal/observe/webhook"
	"github.com/reckon/reckon/internal/text/redact"
	"github.com/reckon/reckon/internal/tools/hook"
	"github.com/reckon/reckon/internal/tools/mcp"
	"github.com/reckon/reckon/internal/tools/websearch"
	"github.com/reckon/reckon/internal/workspace/e2b"
	"github.com/reckon/reckon/internal/workspace/job"
	"github.com/reckon/reckon/policy"
)

// configure checks the configuration, and builds what follows from it alone.
func (e *Engine) configure() (err error) {
	c := e.Config
	e.e2b = sync.OnceValues(func() (agent.SandboxProvider, error) { return e2b.New(c.E2B) })
	e.secrets = redact.New(secretsOf(c)...)
	if err := errors.Join(policy.CheckRules(c.Permissions), job.Check(c.Commands), checkTenants(c.Tenants), e.configureModels(), e.buildCatalog()); err != nil {
		return err
	}
	if _, err := recheck(agent.Request{Prompt: "-", Roles: c.Roles}); err != nil {
		return fmt.Errorf("roles: %w", err)
	}
	if c.Webhook != (webhook.Config{}) {
		if err := webhook.Check(c.Webhook); err != nil {
			return err
		}
	}
	if e.hooks, err = hook.New(c.Hooks, e.Hooks); err != nil {
		return err
	}
	e.mcp, err = mcp.NewPool(c.MCPServers, func(ctx context.Context, scope agent.Scope, server string) (string, error) {
		return e.credential(ctx, agent.Credential{Scope: scope, Kind: agent.CredentialMCP, Name: server})
	}, e.Log)
	if err != nil {
		return err
	}
	for _, warning := range e.configurationWarnings(nil) {
		e.Log.Warn("a part of the configuration has no effect", zap.String("warning", e.Redact(warning)))
	}
	return nil
}

// recheck validates a request that was put together here.
func recheck(request agent.Request) (agent.Request, error) {
	encoded, err := json.Marshal(request)
	if err != nil {
		return request, err
	}
	return agent.ParseRequest(encoded)
}

// secretsOf lists the secrets that the configuration and the environment give the worker.
func secretsOf(c Config) []string {
	secrets := append(mcp.Secrets(c.MCPServers), websearch.Secrets(c.WebSearch)...)
	variables := []string{"TEMPORAL_API_KEY", cmp.Or(c.E2B.APIKeyEnv, "E2B_API_KEY"), c.Git.TokenEnv, c.Webhook.SecretEnv, c.Encryption.TokenEnv}
	variables = append(variables, llm.KeyVariables()...)
	headers := func(headers map[string]string) {
		for name, value := range headers {
			secrets = append(secrets, redact.Secrets(name, value)...)
		}
	}
	for _, profile := range c.Models {
		variables = append(variables, profile.APIKeyEnv)
		headers(profile.Headers)
	}
	for _, remote := range c.RemoteAgents {
		headers(remote.Headers)
	}
	for _, key := range c.Encryption.Keys {
		variables = append(variables, key.Env)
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

// credential asks the worker's credentials function, if it has one. Empty means that the
// environment's secret applies.
func (e *Engine) credential(ctx context.Context, c agent.Credential) (string, error) {
	if e.Credentials == nil {
		return "", nil
	}
	secret, err := e.Credentials(ctx, c)
	if err != nil {
		return "", fmt.Errorf("the %s credential for %s was refused: %w", c.Kind, c.Name, err)
	}
	e.secrets.Add(secret)
	e.secrets.Add(secret[strings.LastIndex(secret, ":")+1:])
	return secret, nil
}
