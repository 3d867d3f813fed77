package authority_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

func TestSecretsAreNeitherStoredNorShown(t *testing.T) {
	t.Parallel()
	const tenantKey = "tenant-key-fedcba9876543210"
	tools, _ := payer(func() error { return fmt.Errorf("the bank refused %s and %s", secret, tenantKey) })
	hooks := []agent.Hook{always(agent.HookPostToolUse, agent.HookOutput{Context: "a hook says " + secret})}
	var log list[string]
	options := worker.Options{
		Tools: tools, Hooks: hooks, Config: worker.Config{Models: map[string]worker.Model{"default": {APIKeyEnv: secretEnv}}},
		Credentials: func(context.Context, agent.Credential) (string, error) { return tenantKey, nil },
		Logger:      zap.New(zapcore.NewCore(zapcore.NewJSONEncoder(zap.NewProductionEncoderConfig()), zapcore.AddSync(logTo{&log}), zap.DebugLevel)),
	}
	h := scripted(t, options,
		shell("head -c 12 leak; sleep 0.5; tail -c +13 leak; sleep 0.5", "cat big").And("read_file", object{"path": "leak"}).And("grep", object{"pattern": "sk-"}),
		pay(5),
		testsuite.Reply{Status: http.StatusUnauthorized, Text: "the key " + tenantKey + " is wrong"})
	rig.WriteFile(t, h.Workspace+"/leak", secret+"\n")
	rig.WriteFile(t, h.Workspace+"/big", strings.Repeat(secret+"\n", 5000))
	request := in(h.Workspace)
	request.Stream = true
	run := h.Start(request)
	watched := make(chan []agent.Event, 1)
	go func() {
		var seen []agent.Event
		for event := range run.Watch(t.Context(), "") {
			seen = append(seen, event)
		}
		watched <- seen
	}()
	p := parked(t, run)
	contains(t, "the reason", p.Reason, "the bank refused [redacted] and [redacted]")
	details := currentDetails(t, h.Temporal, run)
	expect.NoError(t, run.Reconcile(t.Context(), verdict(p, agent.VerdictNotApplied)))
	result := rig.Result(t, run, agent.Failed)
	contains(t, "the error", result.Error.Error(), "model_auth", "[redacted]")
	told(t, h.Model, "[redacted]", "[redacted]", "[redacted]", "[redacted]", "did not take effect")

	places := map[string]string{
		"the model's request": string(lastRequest(h.Model).Body), "the details": details, "the log": fmt.Sprint(log.all()),
		"the history": fmt.Sprint(rig.History(t, h.Temporal, run.ID())),
	}
	encoded, err := json.Marshal(<-watched)
	expect.NoError(t, err)
	places["the events"] = string(encoded)
	stored, _ := filepath.Glob(h.Options.Config.DataDir + "/store.db*")
	for _, path := range stored {
		places["the store"] += rig.ReadFile(t, path)
	}
	contains(t, "the store", places["the store"], "[redacted]")
	for place, content := range places {
		for _, piece := range []string{secret[:12], secret[12:], tenantKey} {
			if i := strings.Index(content, piece); i >= 0 {
				t.Errorf("%s has %q: …%s…", place, piece, content[max(i-80, 0):min(i+80, len(content))])
			}
		}
	}
}

type logTo struct{ lines *list[string] }

func (l logTo) Write(line []byte) (int, error) {
	l.lines.add(string(line))
	return len(line), nil
}
