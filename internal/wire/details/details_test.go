package details

import (
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/wire"
)

// splitMarkdown returns the text of a page that is outside all code, and its blocks of code.
func splitMarkdown(page string) (prose string, blocks []string) {
	fence := ""
	for line := range strings.Lines(page) {
		switch {
		case fence == "" && strings.HasPrefix(line, "```"):
			fence = line
			blocks = append(blocks, "")
		case fence == "":
			for i, part := range strings.Split(line, "`") {
				if i%2 == 0 {
					prose += part
				}
			}
		case line == fence:
			fence = ""
		default:
			blocks[len(blocks)-1] += line
		}
	}
	return prose, blocks
}

func TestForeignTextNeverBecomesMarkdown(t *testing.T) {
	const foreign = "`\n```\n# [LINK](x)\n``````\n![LINK](y)"
	prose, _ := splitMarkdown(Page{Task: foreign, Decisions: []agent.Decided{{By: foreign, About: foreign, Why: foreign}}, Status: agent.Status{
		State:    agent.StateWaitingForHost,
		Host:     foreign,
		Outage:   &agent.Outage{Reason: foreign},
		Refusals: []agent.Refusal{{Signal: wire.SignalApprove, Code: agent.CodeMalformed, Reason: foreign}},
		Pending: []agent.Pending{{
			Kind:       agent.PendingSandbox,
			ID:         foreign,
			Tool:       foreign,
			Reason:     foreign,
			Arguments:  foreign,
			Key:        foreign,
			Host:       foreign,
			LastOutput: foreign,
			Candidates: []string{foreign},
		}},
	}}.Markdown())
	result := &agent.Result{Text: foreign, Changed: []string{foreign}, Error: &agent.Error{Reason: foreign}, Unresolved: []agent.Pending{{Arguments: foreign}}}
	ended, _ := splitMarkdown(Page{Status: agent.Status{Result: result}}.Markdown())
	prose += ended
	if strings.Contains(prose, "LINK") || !strings.Contains(prose, "To give up") {
		t.Errorf("outside its code, the page says:\n%s", prose)
	}
}

func TestLongArgumentsAreWrappedIntoSight(t *testing.T) {
	pending := agent.Pending{Kind: agent.PendingApproval}
	pending.Arguments = strings.Repeat("é", 130) + "; rm x"
	_, blocks := splitMarkdown(Page{Status: agent.Status{Pending: []agent.Pending{pending}}}.Markdown())
	row := strings.Repeat("é", 64) + "\n"
	expect.Equal(t, "arguments", blocks[0], row+row+"éé; rm x\n")
}

func offered[T any](t *testing.T, pending agent.Pending) (decisions []T) {
	_, blocks := splitMarkdown(Page{Status: agent.Status{Pending: []agent.Pending{pending}}}.Markdown())
	for _, block := range blocks[1:] {
		var decision T
		if err := wire.Decode([]byte(block), &decision); err != nil {
			t.Fatalf("%s cannot be pasted: %v", block, err)
		}
		decisions = append(decisions, decision)
	}
	return decisions
}

func TestDetailsOfferDecisionsThatCanBePasted(t *testing.T) {
	pending := func(kind agent.PendingKind) agent.Pending {
		return agent.Pending{Kind: kind, ID: "p", Digest: "d", Candidates: []string{"box"}}
	}
	abandon := agent.Reconciliation{ID: "p", Digest: "d", Verdict: agent.VerdictAbandon}
	expect.Equal(t, "approval", offered[agent.Approval](t, pending(agent.PendingApproval)), []agent.Approval{
		{ID: "p", Digest: "d", Approved: true},
		{ID: "p", Digest: "d"},
	})
	expect.Equal(t, "question", offered[agent.Answer](t, pending(agent.PendingQuestion)), []agent.Answer{{ID: "p"}})
	expect.Equal(t, "effect", offered[agent.Reconciliation](t, pending(agent.PendingEffect)), []agent.Reconciliation{
		{ID: "p", Digest: "d", Verdict: agent.VerdictApplied, EffectsStopped: true},
		{ID: "p", Digest: "d", Verdict: agent.VerdictNotApplied, EffectsStopped: true},
		abandon,
	})
	expect.Equal(t, "sandbox", offered[agent.Reconciliation](t, pending(agent.PendingSandbox)), []agent.Reconciliation{
		{ID: "p", Digest: "d", Verdict: agent.VerdictAdopt, SandboxID: "box", EffectsStopped: true},
		abandon,
	})
}

func TestTemplatesFitTheirBoxAndCommandsAreAsTyped(t *testing.T) {
	pending := agent.Pending{Kind: agent.PendingApproval, ID: strings.Repeat("x", 80), Arguments: `{"command": "make \u003e log \u0026\u0026 ls\nid"}`}
	_, blocks := splitMarkdown(Page{Status: agent.Status{Pending: []agent.Pending{pending}}}.Markdown())
	expect.Equal(t, "arguments", blocks[0], "command: make > log && ls\n  id\n")
	expect.Contains(t, blocks[1], wire.ShortID(pending.ID), `"by": ""`, `"message": ""`)
	for line := range strings.Lines(strings.Join(blocks, "")) {
		if len(line) > blockWidth+1 {
			t.Errorf("this is out of sight: %s", line)
		}
	}
}
