package agent_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
)

type refundArgs struct {
	Order string `json:"order" jsonschema:"the order's id"`
	Cents int    `json:"cents"`
}

type receipt struct {
	ID string `json:"id"`
}

func refund(_ context.Context, call agent.Call, in refundArgs) (receipt, error) {
	if in.Cents <= 0 {
		return receipt{}, fmt.Errorf("%w: the amount must be positive", agent.ErrRejected)
	}
	return receipt{ID: "refund-" + call.Key}, nil
}

var refundTool = agent.NewTool("refund", "Refund an order.", refund,
	agent.WithApproval(func(_ agent.Call, in refundArgs) (string, bool) {
		return fmt.Sprintf("refund %d cents of order %s", in.Cents, in.Order), in.Cents > 100_00
	}))

func TestArgumentsThatDoNotDecodeRunNothingAndNeedApproval(t *testing.T) {
	arguments := []byte(`{"order": "A7", "cents": 1e30}`)
	if _, err := refundTool.Run(t.Context(), agent.Call{}, arguments); !errors.Is(err, agent.ErrRejected) {
		t.Errorf("Run gave %v, want a rejection", err)
	}
	if _, ask := refundTool.Approval(agent.Call{}, arguments); !ask {
		t.Error("the approval rule let them pass")
	}
}

// returning makes a tool that takes no arguments and ends in one way.
func returning[Out any](out Out, err error, options ...agent.ToolOption) agent.Tool {
	run := func(context.Context, agent.Call, struct{}) (Out, error) { return out, err }
	return agent.NewTool("fixed", "Always the same.", run, options...)
}

func TestSchemaRequiresWhatTheStructDoesNotMarkOptional(t *testing.T) {
	type input struct {
		Order  string   `json:"order" jsonschema:"the order's id"`
		Note   string   `json:"note,omitempty"`
		Lines  []int    `json:"lines,omitzero"`
		Secret []string `json:"-"`
	}
	tool := agent.NewTool("t", "", func(context.Context, agent.Call, input) (string, error) { return "", nil })

	type property struct{ Description string }
	type schema struct {
		Type                 string
		Required             []string
		Properties           map[string]property
		AdditionalProperties *bool
	}
	var got schema
	expect.NoError(t, json.Unmarshal(tool.Schema, &got))
	want := schema{
		Type:                 "object",
		Required:             []string{"order"},
		Properties:           map[string]property{"order": {"the order's id"}, "note": {}, "lines": {}},
		AdditionalProperties: new(false),
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the schema %s differs:\n%s", tool.Schema, diff)
	}
}

func TestInputWithoutASchemaPanicsWithTheToolsName(t *testing.T) {
	defer func() {
		if said := fmt.Sprint(recover()); !strings.Contains(said, `tool "stream"`) {
			t.Errorf("the panic is %s", said)
		}
	}()
	type input struct{ Updates chan int }
	agent.NewTool("stream", "", func(context.Context, agent.Call, input) (string, error) { return "", nil })
}

func TestModelSeesAStringAsItIsAndAnythingElseAsJSON(t *testing.T) {
	type label string
	for want, tool := range map[string]agent.Tool{
		"two\n\"lines\"": returning("two\n\"lines\"", nil),
		`"urgent"`:       returning(label("urgent"), nil),
		`[{"id":"r1"}]`:  returning([]receipt{{ID: "r1"}}, nil),
		`{"raw":true}`:   returning(json.RawMessage(`{"raw": true}`), nil),
		`null`:           returning((*receipt)(nil), nil),
	} {
		got, err := tool.Run(t.Context(), agent.Call{}, []byte(`{}`))
		if err != nil || got != want {
			t.Errorf("got %q and %v, want %q", got, err, want)
		}
	}
}

func TestResultThatCannotBeEncodedIsStillASuccess(t *testing.T) {
	got, err := returning(math.NaN(), nil).Run(t.Context(), agent.Call{}, []byte(`{}`))
	if err != nil || !strings.HasPrefix(got, "The call succeeded") {
		t.Errorf("an effect that happened is reported as %q and %v", got, err)
	}
}

func TestToolsErrorClaimsNoMoreThanItsAuthorDid(t *testing.T) {
	for _, cause := range []error{agent.ErrRejected, agent.ErrFailed, context.DeadlineExceeded} {
		said, err := returning("half a result", fmt.Errorf("bank: %w", cause)).Run(t.Context(), agent.Call{}, []byte(`{}`))
		if said != "" || !errors.Is(err, cause) {
			t.Errorf("%v came back as %q and %v", cause, said, err)
		}
		for _, claim := range []error{agent.ErrRejected, agent.ErrFailed} {
			if errors.Is(err, claim) != errors.Is(cause, claim) {
				t.Errorf("%v came back as %v", cause, claim)
			}
		}
	}
}

func TestUnreadableArgumentsReachNoFunctionOfTheAuthors(t *testing.T) {
	run := func(context.Context, agent.Call, refundArgs) (string, error) {
		t.Error("the tool ran")
		return "", nil
	}
	probe := func(context.Context, agent.Call, refundArgs) (string, agent.Proof, error) {
		t.Error("the probe looked for an order that it could not read")
		return "", agent.ProofNotApplied, nil
	}
	tool := agent.NewTool("refund", "", run, agent.WithProbe(probe))
	for _, arguments := range []string{``, `{"order": "A7"`, `["A7"]`, `{"order": 7}`, `{"cents": 1.5}`} {
		if _, err := tool.Run(t.Context(), agent.Call{}, []byte(arguments)); !errors.Is(err, agent.ErrRejected) {
			t.Errorf("Run(%s) gave %v, want a rejection", arguments, err)
		}
		if _, proof, err := tool.Probe(t.Context(), agent.Call{}, []byte(arguments)); proof != agent.ProofNone || err == nil {
			t.Errorf("Probe(%s) gave proof %d and %v, want none and an error", arguments, proof, err)
		}
	}
}

func TestToolProbeAndApprovalGetTheSameCall(t *testing.T) {
	type seen struct {
		Call agent.Call
		In   refundArgs
	}
	var got []seen
	run := func(_ context.Context, call agent.Call, in refundArgs) (string, error) {
		got = append(got, seen{call, in})
		return "", nil
	}
	probe := func(_ context.Context, call agent.Call, in refundArgs) (string, agent.Proof, error) {
		got = append(got, seen{call, in})
		return "", agent.ProofNone, nil
	}
	rule := func(call agent.Call, in refundArgs) (string, bool) {
		got = append(got, seen{call, in})
		return "", false
	}
	tool := agent.NewTool("refund", "", run, agent.WithProbe(probe), agent.WithApproval(rule))

	want := seen{
		Call: agent.Call{Key: "k", RunID: "r", Scope: agent.Scope{Tenant: "acme"}, Metadata: map[string]string{"customer": "81"}},
		In:   refundArgs{Order: "A7", Cents: 500},
	}
	arguments := []byte(`{"order": "A7", "cents": 500}`)
	tool.Approval(want.Call, arguments)
	_, err := tool.Run(t.Context(), want.Call, arguments)
	expect.NoError(t, err)
	_, _, err = tool.Probe(t.Context(), want.Call, arguments)
	expect.NoError(t, err)
	if diff := cmp.Diff([]seen{want, want, want}, got); diff != "" {
		t.Error(diff)
	}
}

func TestOneCallsArgumentsDoNotLingerInTheNext(t *testing.T) {
	echo := agent.NewTool("echo", "", func(_ context.Context, _ agent.Call, in refundArgs) (refundArgs, error) { return in, nil })
	_, err := echo.Run(t.Context(), agent.Call{}, []byte(`{"order": "A7", "cents": 500}`))
	expect.NoError(t, err)
	got, err := echo.Run(t.Context(), agent.Call{}, []byte(`{"order": "B2"}`))
	expect.NoError(t, err)
	if want := `{"order":"B2","cents":0}`; got != want {
		t.Errorf("the second call had %s, want %s", got, want)
	}
}

func TestProbeThatFailsKeepsItsError(t *testing.T) {
	down := errors.New("the ledger is down")
	probe := func(context.Context, agent.Call, struct{}) (receipt, agent.Proof, error) {
		return receipt{}, agent.ProofNone, down
	}
	_, proof, err := returning("", nil, agent.WithProbe(probe)).Probe(t.Context(), agent.Call{}, []byte(`{}`))
	if proof != agent.ProofNone || !errors.Is(err, down) {
		t.Errorf("got proof %d and %v", proof, err)
	}
}

func TestOnlyWithClassMakesAToolRepeatable(t *testing.T) {
	tool := returning("", nil, agent.WithTimeout(time.Second), agent.OptIn())
	if tool.Class != agent.ClassEffect || tool.Timeout != time.Second || !tool.OptIn {
		t.Errorf("the tool has class %q, timeout %v and opt-in %t", tool.Class, tool.Timeout, tool.OptIn)
	}
	if read := returning("", nil, agent.WithClass(agent.ClassRead)); read.Class != agent.ClassRead {
		t.Errorf("the read has class %q", read.Class)
	}
}
