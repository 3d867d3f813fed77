package profile_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"image"
	"image/png"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/core/profile"
	"github.com/reckon/reckon/internal/core/task"
	"github.com/reckon/reckon/internal/models/llm"
	"github.com/reckon/reckon/internal/models/prompt"
	"github.com/reckon/reckon/policy"
	"github.com/reckon/reckon/testsuite"
)

// newSet serves every profile from one scripted model, which states a window of 9,000 tokens.
func newSet(t *testing.T, c config.Config, credentials func(context.Context, agent.Credential) (string, error)) (*profile.Set, error) {
	t.Helper()
	server := testsuite.NewModel(t, testsuite.Script(), testsuite.WithWindow(9000))
	for name, m := range c.Models {
		m.Model = name + "-model"
		m.BaseURL = server.URL
		c.Models[name] = m
	}
	return profile.NewSet(&c, nil, config.NewSecrets(&c, credentials))
}

func setOf(t *testing.T, models map[string]llm.Profile) *profile.Set {
	t.Helper()
	set, err := newSet(t, config.Config{Models: models}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func TestMistakeInAProfileIsNamedByItsKey(t *testing.T) {
	t.Parallel()
	for want, m := range map[string]llm.Profile{
		`models.main.summary_model: there is no profile "tiny"`:   {SummaryModel: "tiny"},
		`models.main.fallback: there is no other profile "spare"`: {Fallback: []string{"other", "spare"}},
		`models.main.fallback: there is no other profile "main"`:  {Fallback: []string{"main"}},
		"models.main: price": {Price: &llm.Price{Input: -1}},
		"telepathy":          {API: "telepathy"},
	} {
		_, err := newSet(t, config.Config{Models: map[string]llm.Profile{"main": m, "other": {}}}, nil)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestProfileThatThisWorkerLacksIsLeftToAnother(t *testing.T) {
	t.Parallel()
	set := setOf(t, map[string]llm.Profile{"main": {ContextWindow: 8000, MaxOutputTokens: 500}})
	if m, err := set.Pinned("main"); err != nil || m.Model != "main-model" || set.Window("main") != (prompt.Window{Size: 8000, Reserve: 500}) {
		t.Errorf("the profile has the window %+v (%v)", set.Window("main"), err)
	}
	if _, err := set.Pinned("gone"); !errors.Is(err, task.ErrHandBack) || set.Window("gone") != (prompt.Window{}) {
		t.Errorf("the missing one has the window %+v (%v)", set.Window("gone"), err)
	}
}

func TestUsageTakesTheProvidersCostBeforeThePrice(t *testing.T) {
	t.Parallel()
	set := setOf(t, map[string]llm.Profile{"priced": {Price: &llm.Price{Input: 2, Output: 10}}, "free": {Price: &llm.Price{}}, "unpriced": {}})
	for _, c := range []struct {
		profile  string
		told     *float64
		cost     float64
		unpriced int
	}{
		{"priced", nil, 7, 0},
		{"priced", new(0.5), 0.5, 0},
		{"priced", new(0.0), 0, 0},
		{"free", nil, 0, 0},
		{"unpriced", new(0.5), 0.5, 0},
		{"unpriced", nil, 0, 1},
	} {
		tokens := agent.Tokens{PromptTokens: 1_000_000, CompletionTokens: 500_000}
		if c.told != nil {
			tokens.CostUSD = *c.told
		}
		got := set.ByName[c.profile].Usage(tokens, c.told != nil)
		tokens.CostUSD = c.cost
		want := agent.Usage{Tokens: tokens, ByModel: map[string]agent.Tokens{c.profile + "-model": tokens}, UnpricedCalls: c.unpriced}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %s", c.profile, diff)
		}
	}
}

func TestFileThatAModelCannotBeShownIsRefusedWithTheSettingToChange(t *testing.T) {
	t.Parallel()
	set := setOf(t, map[string]llm.Profile{"all": {}, "blind": {Vision: new(false)}, "pictures": {PDF: new(false)}})
	const document = "%PDF-1.4\n1 0 obj <</Type /Page>> endobj\nstartxref\n9\n%%EOF\n"
	pdf := agent.Attachment{Name: "a.pdf", URL: "data:application/pdf;base64," + base64.StdEncoding.EncodeToString([]byte(document))}
	var encoded bytes.Buffer
	if err := png.Encode(&encoded, image.NewGray(image.Rect(0, 0, 2, 2))); err != nil {
		t.Fatal(err)
	}
	picture := agent.Attachment{Name: "a.png", URL: "data:image/png;base64," + base64.StdEncoding.EncodeToString(encoded.Bytes())}
	for _, c := range []struct {
		profile string
		request agent.Request
		want    string
	}{
		{"all", agent.Request{Images: []string{picture.URL}, Attachments: []agent.Attachment{picture, pdf}}, ""},
		{"blind", agent.Request{}, ""},
		{"blind", agent.Request{Images: []string{picture.URL}}, "models.blind.vision"},
		{"blind", agent.Request{Attachments: []agent.Attachment{picture}}, "models.blind.vision"},
		{"pictures", agent.Request{Attachments: []agent.Attachment{picture}}, ""},
		{"pictures", agent.Request{Attachments: []agent.Attachment{picture, pdf}}, `attachments[1] ("a.pdf") is a PDF`},
	} {
		err := set.ByName[c.profile].CheckFiles(c.request)
		if (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v, want %q", c.profile, err, c.want)
		}
	}
}

func TestRunCanBeChargedForFallbacksSummarizersAndItsRolesModels(t *testing.T) {
	t.Parallel()
	set := setOf(t, map[string]llm.Profile{
		"main":   {Fallback: []string{"spare"}},
		"spare":  {Fallback: []string{"third"}, SummaryModel: "small"},
		"third":  {},
		"small":  {Fallback: []string{"tiny"}, SummaryModel: "third"},
		"tiny":   {},
		"expert": {SummaryModel: "expert"},
	})
	for want, p := range map[string]*plan.Plan{
		"tiny":                  {Model: "tiny", Roles: []agent.Role{{Name: "helper"}}},
		"expert tiny":           {Model: "tiny", Roles: []agent.Role{{Name: "helper", Model: "expert"}}},
		"main small spare tiny": {Model: "main"},
	} {
		var names []string
		for _, m := range set.Reachable(p) {
			names = append(names, m.Name)
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("from %s the run reaches %q, want %q", p.Model, got, want)
		}
	}
}

func TestPriceIsRequiredOnlyUnderALimitInDollars(t *testing.T) {
	t.Parallel()
	set, err := newSet(t, config.Config{
		Models:  map[string]llm.Profile{"free": {Price: &llm.Price{}}, "unpriced": {}},
		Tenants: map[string]policy.Tenant{"acme": {MonthlyCostUSD: new(5.0)}},
	}, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		profile string
		tenant  string
		maxCost *float64
		want    string
	}{
		{"unpriced", "other", nil, ""},
		{"free", "acme", new(1.0), ""},
		{"unpriced", "other", new(0.0), "budget.max_cost_usd"},
		{"unpriced", "acme", nil, "monthly_cost_usd"},
	} {
		p := &plan.Plan{Request: agent.Request{Scope: agent.Scope{Tenant: c.tenant}}}
		p.Limits, _ = policy.Limits(agent.Budget{MaxCostUSD: c.maxCost})
		refusal := set.RequirePrice(p, set.ByName[c.profile])
		if (refusal == nil) != (c.want == "") || refusal != nil && !strings.Contains(refusal.Reason, c.want) {
			t.Errorf("%s for %s: got %v, want %q", c.profile, c.tenant, refusal, c.want)
		}
	}
}

func TestTenantsKeyComesFirstAndARefusedOneHasNoSubstitute(t *testing.T) {
	t.Setenv("RECKON_TEST_MODEL_KEY", "the worker's key")
	errClosed := errors.New("the account is closed")
	set, err := newSet(t, config.Config{Models: map[string]llm.Profile{"main": {APIKeyEnv: "RECKON_TEST_MODEL_KEY"}}},
		func(_ context.Context, wanted agent.Credential) (string, error) {
			switch wanted.Scope.Tenant {
			case "acme":
				return "acme's key for " + wanted.Name, nil
			case "lapsed":
				return "", errClosed
			}
			return "", nil
		})
	if err != nil {
		t.Fatal(err)
	}
	for tenant, want := range map[string]string{"acme": "acme's key for main", "other": "the worker's key", "lapsed": ""} {
		key, err := set.Key(t.Context(), agent.Scope{Tenant: tenant}, set.ByName["main"])
		if key != want || errors.Is(err, errClosed) != (want == "") {
			t.Errorf("%s got the key %q (%v)", tenant, key, err)
		}
	}
}

func TestWindowIsLearnedFromTheEndpointUnlessItIsConfigured(t *testing.T) {
	t.Parallel()
	set := setOf(t, map[string]llm.Profile{"asking": {}, "told": {ContextWindow: 5000}})
	for name, want := range map[string]int{"asking": 9000, "told": 5000} {
		if m := set.ByName[name]; m.NeedsLimits(1_000_000) {
			set.AskLimits(t.Context(), agent.Scope{}, m)
		}
		if got := set.Window(name).Size; got != want {
			t.Errorf("%s has a window of %d, want %d", name, got, want)
		}
	}
}
