package cli

import (
	"cmp"
	"context"
	"os"
	"strings"
	"time"

	"github.com/reckon/reckon/internal/models/llm"
)

const (
	modelVariable   = "RECKON_MODEL"
	baseURLVariable = "OPENAI_BASE_URL"
	maxModelsListed = 60
)

// chooseModel makes a --model flag the default of this process's worker. The worker reads the
// variable last, so that is where the flag has to go to win.
func chooseModel(flag string) {
	_ = os.Setenv(modelVariable, cmp.Or(flag, os.Getenv(modelVariable))) // fails only on a NUL
}

func baseURLs() map[string]string {
	urls := map[string]string{}
	for _, name := range llm.URLVariables() {
		urls[name] = os.Getenv(name)
	}
	return urls
}

func (a *app) profiles() map[string]llm.Profile {
	if chosen := os.Getenv(modelVariable); chosen != "" {
		return llm.WithDefault(a.config.Models, chosen)
	}
	return a.config.Models
}

// checkModel refuses what would only fail the run: no model, or no key for it.
func (a *app) checkModel(ctx context.Context, name string) error {
	profile, known := a.profiles()[cmp.Or(name, "default")]
	if !known && name != "" {
		return nil // preflight names the profiles that there are
	}
	key, err := llm.Key(profile)
	if err != nil {
		return usagef("%w\n  or name another provider, as in --model anthropic:ID, or set %s to another endpoint\n  to try it with no model: reckon demo", err, baseURLVariable)
	}
	if profile.Model != "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	const problem = "no model is chosen; name one with --model or " + modelVariable
	ids, err := llm.Models(ctx, profile, key)
	if err != nil {
		return usagef("%s\n  the endpoint's models could not be listed: %w", problem, err)
	}
	if len(ids) > maxModelsListed {
		ids = append(ids[:maxModelsListed], "…")
	}
	return usagef("%s\n  the endpoint has: %s", problem, cmp.Or(strings.Join(ids, ", "), "none"))
}
