package wire_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"go.temporal.io/sdk/converter"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
)

func codeOf(reason *agent.Error) agent.Code {
	if reason == nil {
		return ""
	}
	return reason.Code
}

func TestLargeMarkupFitsAPayloadAndArrivesUnchanged(t *testing.T) {
	sent := agent.Steer{Text: strings.Repeat("<&>", 200<<10) + ` \u003c`}
	payloads := converter.GetDefaultDataConverter()
	payload, err := payloads.ToPayload(wire.Payload(sent))
	if err != nil {
		t.Fatal(err)
	}
	if len(payload.Data) > len(sent.Text)+100 {
		t.Errorf("%d bytes of text take %d", len(sent.Text), len(payload.Data))
	}
	var got agent.Steer
	if err := payloads.FromPayload(payload, &got); err != nil || got != sent {
		t.Errorf("it arrives changed, with the error %v", err)
	}
}

func TestHugeRequestReachesPreflightAndIsRefusedThere(t *testing.T) {
	forwarded := wire.ForwardedRequest([]byte(`{"prompt":"Go."}` + strings.Repeat(" ", 3<<20)))
	encoded, err := json.Marshal(wire.PreflightInput{Request: forwarded})
	if err != nil || len(encoded) >= 2<<20 {
		t.Errorf("the input has %d bytes, with the error %v", len(encoded), err)
	}
	if _, err := agent.ParseRequest(forwarded); err == nil {
		t.Error("cutting the request short has made it valid")
	}
}

func TestDecisionsAreBoundedInSizeAndDepth(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	sized := func(size int) string { return `{"by":"` + strings.Repeat("a", size-9) + `"}` }
	for name, c := range map[string]struct {
		payload string
		want    agent.Code
	}{
		"the largest":          {sized(64 << 10), ""},
		"one byte more":        {sized(64<<10 + 1), agent.CodeMalformed},
		"the deepest":          {nested(256), ""},
		"one level more":       {nested(257), agent.CodeMalformed},
		"brackets in a string": {`{"by":"` + nested(300) + `"}`, ""},
		"nothing":              {"", agent.CodeMalformed},
		"two values":           {"{} {}", agent.CodeMalformed},
	} {
		if got := codeOf(wire.CheckDecision([]byte(c.payload))); got != c.want {
			t.Errorf("%s: the code is %q, want %q", name, got, c.want)
		}
	}
}

func TestRefusedMessageIsToldWhatIsWrong(t *testing.T) {
	for payload, want := range map[string]string{
		`{"txt":"hello"}`: `unknown field "txt"`,
		`{"key":"k"}`:     "no text",
		`null`:            "no text",
		`"hello"`:         "cannot read the payload",
		`{"text":"` + strings.Repeat("a", 64<<10) + `"}`: "64 KiB",
		`{"` + strings.Repeat("a", 9000) + `":1}`:        "unknown field",
	} {
		reason := wire.CheckSteer([]byte(payload), nil)
		if codeOf(reason) != agent.CodeMalformed || !strings.Contains(reason.Reason, want) || len(reason.Reason) > 400 {
			t.Errorf("%.30s: the refusal is %v, want a short one with %q", payload, reason, want)
		}
	}
}

func TestFullInboxRefusesAMessageAndIsLeftAsItIs(t *testing.T) {
	inbox := []agent.Steer{{Text: strings.Repeat("a", 511<<10)}, {Text: "beyond the end"}}
	if reason := wire.CheckSteer([]byte(`{"text":"short"}`), inbox[:1]); reason != nil {
		t.Errorf("a message that fits is refused: %v", reason)
	}
	long := `{"text":"` + strings.Repeat("a", 2<<10) + `"}`
	if got := codeOf(wire.CheckSteer([]byte(long), inbox[:1])); got != agent.CodeConflict {
		t.Errorf("one that does not fit gets %q", got)
	}
	if inbox[1].Text != "beyond the end" {
		t.Error("the check has written to the inbox's array")
	}
}

func TestRequestDigestIgnoresHowASchemaIsWritten(t *testing.T) {
	digest := func(schema string) string {
		return wire.RequestDigest(agent.Request{Prompt: "Go.", OutputSchema: []byte(schema)})
	}
	first := digest(`{"type":"object","title":"a"}`)
	if first != digest(`{ "title": "\u0061", "type": "object" }`) {
		t.Error("the same schema has two digests")
	}
	if first == digest(`{"type":"object","title":"b"}`) {
		t.Error("two schemas have the same digest")
	}
}

func TestCallerBoundToTheEmptyTenantStaysBoundOnTheWire(t *testing.T) {
	encoded, err := json.Marshal(wire.Inquiry[string]{Caller: wire.Caller{Tenant: new("")}})
	if err != nil {
		t.Fatal(err)
	}
	var got wire.Inquiry[string]
	if err := json.Unmarshal(encoded, &got); err != nil {
		t.Fatal(err)
	}
	if got.Sees("acme") || !got.Sees("") {
		t.Errorf("%s does not see just its own records", encoded)
	}
}

// Histories hold these names, which differ from those of the fields.
func TestRecordedPayloadsKeepTheirMeaning(t *testing.T) {
	var turn wire.AskModelOutput
	err := wire.Decode([]byte(`{"mark":"m","starved":true,"calls":[{"step":2,"kind":"tool","index":1,"timeout":1000000000}]}`), &turn)
	if err != nil {
		t.Fatal(err)
	}
	if turn.Mark != "m" || !turn.AwaitsBudget || turn.Calls[0].ID("key") != "key.2.tool.1" || turn.Calls[0].Timeout != time.Second {
		t.Errorf("a turn reads as %+v", turn)
	}
	var call wire.CallToolOutput
	if err := wire.Decode([]byte(`{"team":{"id":"child","await":true}}`), &call); err != nil || !call.Order.Await {
		t.Errorf("an order reads as %+v, with the error %v", call.Order, err)
	}
	var halt wire.HaltInput
	if err := wire.Decode([]byte(`{"key":"key","store":"store"}`), &halt); err != nil || halt.Key != "key" {
		t.Errorf("a bare reference reads as %+v, with the error %v", halt, err)
	}
}

func TestSharedQueueMayHaveAnAtSignInItsName(t *testing.T) {
	for _, queue := range []string{"team@prod", wire.HostQueue("team@prod", "a")} {
		if got := wire.SharedQueue(queue, "a"); got != "team@prod" {
			t.Errorf("the shared queue of %s is %s", queue, got)
		}
	}
}
