package config_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/policy"
)

func TestCheckNamesEveryMistakeAtOnce(t *testing.T) {
	t.Parallel()
	mistakes := map[string]func(*config.Config){
		"run_command(rm":                func(c *config.Config) { c.Permissions.Deny = []string{"run_command(rm"} },
		"absolute paths":                func(c *config.Config) { c.Commands.Read = []string{"relative"} },
		"tenants.acme.monthly_cost_usd": func(c *config.Config) { c.Tenants = map[string]policy.Tenant{"acme": {MonthlyCostUSD: new(-1.0)}} },
		"roles: ":                       func(c *config.Config) { c.Roles = []agent.Role{{Name: "twin"}, {Name: "twin"}} },
		"webhook":                       func(c *config.Config) { c.Webhook.SecretEnv = "RECKON_TEST_SECRET_THAT_IS_NOT_SET" },
	}
	var all config.Config
	for _, commit := range mistakes {
		commit(&all)
	}
	for want, commit := range mistakes {
		var alone config.Config
		commit(&alone)
		for _, err := range []error{alone.Check(), all.Check()} {
			if !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("%q is missing from %v", want, err)
			}
		}
	}
}

func TestCheckAcceptsWhatIsLeftOutAndALimitOfZero(t *testing.T) {
	t.Parallel()
	expect.NoError(t, new(config.Config).Check())
	c := config.Config{
		Tenants: map[string]policy.Tenant{"stopped": {MonthlyCostUSD: new(0.0)}, "unlimited": {}},
		Roles:   []agent.Role{{Name: "helper"}},
	}
	expect.NoError(t, c.Check())
}

func TestUnconfinedCommandsAreAcceptedOnlyInSoManyWords(t *testing.T) {
	t.Parallel()
	for written, want := range map[string]bool{`{}`: false, `{"commands": {"confine": true}}`: false, `{"commands": {"confine": false}}`: true} {
		var c config.Config
		expect.NoError(t, json.Unmarshal([]byte(written), &c))
		if got := c.AcceptsUnconfined(); got != want {
			t.Errorf("%s accepts them: %v", written, got)
		}
	}
}
