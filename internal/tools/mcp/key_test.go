package mcp

import (
	"strings"
	"testing"

	"github.com/google/uuid"
)

const callKey = "0199c1de-7a52-7c3e-9b41-5f0d2a6e8c17.3.tool.0"

func bankWithID(t *testing.T, idSchema string) (*bank, Server) {
	t.Helper()
	b, entry := newBank(t, byKey)
	b.idSchema = idSchema
	b.restart(true)
	return b, entry
}

func TestCallAndProbeGetTheKeyInAShapeThatFits(t *testing.T) {
	derived := uuid.NewSHA1(uuid.NameSpaceURL, []byte("reckon:"+callKey)).String()
	for idSchema, want := range map[string]string{
		`{"type":"string","maxLength":255}`:                                         callKey,
		`{"type":"string","minLength":40}`:                                          callKey,
		`{"type":"string","maxLength":36}`:                                          derived,
		`{"type":"string","pattern":"^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$"}`: derived,
		`{"type":"string","format":"uuid"}`:                                         derived,
		`{"anyOf":[{"type":"string","format":"uuid"},{"type":"null"}]}`:             derived,
		`{"$ref":"#/$defs/key"}`:                                                    derived,
	} {
		t.Run(idSchema, func(t *testing.T) {
			b, entry := bankWithID(t, idSchema)
			tool := payTool(t, entry)
			call := payment(callKey, `{"to":"stranger"}`)
			_, asked := pay(t, tool, call)
			call.Key += ".reply1"
			call.Reply = answer(t, asked, "yes")
			intent, _ := pay(t, tool, call)
			if _, err := tool.Probe(t.Context(), call, intent); err != nil {
				t.Fatal(err)
			}
			paid := `pay {"id":"` + want + `","to":"stranger"}`
			b.wantReceived(t, paid, paid, `find {"q":"`+want+`"}`)
		})
	}
}

func TestArgumentThatNoKeyFitsIsRefusedUpFront(t *testing.T) {
	for _, idSchema := range []string{`{"maxLength":32}`, `{"pattern":"^[0-9]+$"}`, `{"enum":["a"]}`, `{"format":"uuid4"}`} {
		_, entry := bankWithID(t, idSchema)
		_, _, err := newPool(t, entry).Tool(t.Context(), acme, "mcp__s__pay")
		if err == nil || !strings.Contains(err.Error(), "idempotency_args.pay") {
			t.Errorf("%s: got %v", idSchema, err)
		}
	}
}

func TestKeyThatTheSchemaRefusesIsNotSent(t *testing.T) {
	b, entry := bankWithID(t, `{"type":"string","minLength":40}`)
	_, err := payTool(t, entry).Prepare(t.Context(), payment("short", `{"to":"ann"}`))
	if err == nil || !strings.Contains(err.Error(), "idempotency_args") {
		t.Errorf("got %v", err)
	}
	b.wantReceived(t)
}
