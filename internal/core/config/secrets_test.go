package config_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/models/llm"
	"github.com/reckon/reckon/internal/observe/webhook"
	"github.com/reckon/reckon/internal/tools/a2a"
	"github.com/reckon/reckon/internal/tools/mcp"
	"github.com/reckon/reckon/internal/wire/codec"
	"github.com/reckon/reckon/internal/workspace/gitrepo"
)

func TestEverySecretThatTheWorkerIsGivenIsRedacted(t *testing.T) {
	planted := map[string]string{}
	plant := func(place string) string {
		planted[place] = fmt.Sprintf("%.10x", sha256.Sum256([]byte(place)))
		return planted[place]
	}
	variable := func(name string) string {
		t.Setenv(name, plant(name))
		return name
	}
	for _, name := range []string{"TEMPORAL_API_KEY", "E2B_API_KEY", "OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"} {
		variable(name)
	}
	c := config.Config{
		Store: "postgres://reckon:" + plant("the store's password") + "@db.invalid/reckon",
		Models: map[string]llm.Profile{"main": {
			APIKeyEnv: variable("RECKON_TEST_MODEL"),
			Headers:   map[string]string{"Authorization": "Bearer " + plant("a model's header"), "X-Title": "the nightly build"},
		}},
		RemoteAgents: map[string]a2a.Agent{"peer": {Headers: map[string]string{"X-Api-Key": plant("an agent's header")}}},
		MCPServers:   map[string]mcp.Server{"db": {Env: map[string]string{"DB_TOKEN": plant("a server's variable")}}},
		Git:          gitrepo.Config{TokenEnv: variable("RECKON_TEST_GIT")},
		Webhook:      webhook.Config{SecretEnv: variable("RECKON_TEST_WEBHOOK")},
		Encryption:   codec.Config{TokenEnv: variable("RECKON_TEST_CODEC"), Keys: []codec.Key{{Env: variable("RECKON_TEST_CIPHER")}}},
	}
	secrets := config.NewSecrets(&c, nil)
	for place, secret := range planted {
		redacted := secrets.Redact("before " + secret + " after")
		logged := secrets.LogField(errors.New("refused " + secret)).String
		if strings.Contains(redacted+logged, secret) || !strings.HasSuffix(redacted, " after") || !strings.HasPrefix(logged, "refused ") {
			t.Errorf("%s comes out as %q, and is logged as %q", place, redacted, logged)
		}
	}
	const harmless = "reckon ran the nightly build"
	if got := secrets.Redact(harmless); got != harmless {
		t.Errorf("harmless text became %q", got)
	}
}

func TestCredentialIsRedactedOnceItHasBeenGivenOut(t *testing.T) {
	t.Parallel()
	const token = "token-5d1c7e90ab34f268"
	secrets := config.NewSecrets(&config.Config{}, func(context.Context, agent.Credential) (string, error) { return "deploy:" + token, nil })
	given, err := secrets.Credential(t.Context(), agent.Credential{Kind: agent.CredentialGit})
	if err != nil || given != "deploy:"+token {
		t.Fatalf("got %q, %v", given, err)
	}
	if got := secrets.Redact("deploy failed with " + token); strings.Contains(got, token) || !strings.HasPrefix(got, "deploy failed") {
		t.Errorf("the token alone comes out as %q", got)
	}
}

func TestRefusedCredentialSaysWhatItWasFor(t *testing.T) {
	t.Parallel()
	errClosed := errors.New("the account is closed")
	secrets := config.NewSecrets(&config.Config{}, func(context.Context, agent.Credential) (string, error) { return "half a secret", errClosed })
	given, err := secrets.Credential(t.Context(), agent.Credential{Kind: agent.CredentialMCP, Name: "tickets"})
	if given != "" || !errors.Is(err, errClosed) || !strings.Contains(err.Error(), "mcp credential for tickets") {
		t.Errorf("got %q, %v", given, err)
	}
}

func TestEmptyCredentialRedactsNothing(t *testing.T) {
	t.Parallel()
	none := func(context.Context, agent.Credential) (string, error) { return "", nil }
	for _, secrets := range []*config.Secrets{config.NewSecrets(&config.Config{}, nil), config.NewSecrets(&config.Config{}, none)} {
		given, err := secrets.Credential(t.Context(), agent.Credential{Kind: agent.CredentialModel})
		if got := secrets.Redact("plain text"); given != "" || err != nil || got != "plain text" {
			t.Errorf("got %q, %v, and the text %q", given, err, got)
		}
	}
}
