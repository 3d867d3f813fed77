package llm

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/models/providers"
)

// echo answers with where it was asked.
type echo struct{ team string }

func (e echo) Ask(_ context.Context, request provider.Request, _ func(provider.Delta)) (provider.Reply, error) {
	return provider.Reply{Text: strings.Join([]string{e.team, request.BaseURL, request.Key, request.Model}, " ")}, nil
}

func TestOneEntryInTheTableAddsAnAPI(t *testing.T) {
	original := builtInAPIs
	t.Cleanup(func() { builtInAPIs = original })
	builtInAPIs = append(slices.Clone(original), providers.API{
		Name:         "acme",
		New:          func(s providers.Settings) provider.Model { return echo{s.Headers["X-Team"]} },
		URL:          "https://acme.invalid",
		KeyVariable:  "ACME_KEY",
		Family:       "anvil",
		FamilyWindow: 5000,
	})
	t.Setenv("OPENAI_BASE_URL", "")
	t.Setenv("ACME_KEY", "")

	client, err := New(Profile{Model: "anvil-1", Headers: map[string]string{"X-Team": "a"}}, nil)
	if err != nil || client.API != "acme" {
		t.Fatalf("got %+v, %v", client, err)
	}
	if _, err := client.Key(); err == nil || !strings.Contains(err.Error(), "set ACME_KEY") {
		t.Errorf("with no key: %v", err)
	}
	reply, err := client.Ask(t.Context(), "k", chat.Request{}, nil)
	if want := "a https://acme.invalid k anvil-1"; reply.Message.Text != want {
		t.Errorf("got %q, %v; want %q", reply.Message.Text, err, want)
	}
	if got := client.Limits().Window; got != 5000 {
		t.Errorf("the window is %d", got)
	}
	if got := WithDefault(nil, "acme:other")[DefaultProfile]; got.API != "acme" || got.Model != "other" {
		t.Errorf("a prefix chose %+v", got)
	}
	if !slices.Contains(KeyVariables(), "ACME_KEY") {
		t.Errorf("its key is not among the secrets %v", KeyVariables())
	}
}
