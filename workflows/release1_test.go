package workflows

import (
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

// A history of release 1 replays only if these verdicts stay as they are.
func TestRelease1VerdictsOnRequestsStayTheSame(t *testing.T) {
	for fields, want := range map[string]bool{
		`"stream":true`:                                     true,
		`"attachments":[]`:                                  false,
		`"prompt":" "`:                                      false,
		`"on_unknown":"retry"`:                              false,
		`"images":["data:image/png;base64,"]`:               true,
		`"images":["file:a.png"]`:                           false,
		`"tools":{"profile":"reasoning","only":["a"]}`:      false,
		`"scope":{"session":"a\u0000"}`:                     false,
		`"budget":{"timeout":"90s"}`:                        true,
		`"budget":{"timeout":"-1s"}`:                        false,
		`"budget":{"max_turns":-1}`:                         false,
		`"budget":{"max_cost_usd":1}`:                       false,
		`"targets":["a"]`:                                   false,
		`"targets":["a"],"agent":"preset"`:                  true,
		`"workspace":{"root":"relative"}`:                   false,
		`"workspace":{"root":"/a","git":{"url":"u"}}`:       false,
		`"workspace":{"exact":true,"writable":["a"]}`:       false,
		`"agent":"p","checks":[{"name":"a"}]`:               false,
		`"roles":[{"name":"a","maxTurns":1}]`:               true,
		`"roles":[{"name":"a","maxTurns":1,"max_turns":1}]`: false,
		`"roles":[{"name":"a"},{"name":"a"}]`:               false,
		`"roles":[{"name":"a b"}]`:                          false,
		`"roles":[{"name":"a","max_retries":6}]`:            false,
		`"stream":true} {"stream":true`:                     false,
	} {
		equal(t, fields, release1Accepts([]byte(`{"prompt":"Go.",`+fields+`}`)), want)
	}
}

func TestRelease1CountsMarkupInMessagesAsEscaped(t *testing.T) {
	inbox := []agent.Steer{{Text: strings.Repeat("<", 100<<10)}}
	message := []byte(`{"text":"hello"}`)
	if release1CheckSteer(message, inbox) == nil || wire.CheckSteer(message, inbox) != nil {
		t.Errorf("release 1 says %v and this one %v, want only the first to refuse", release1CheckSteer(message, inbox), wire.CheckSteer(message, inbox))
	}
}
