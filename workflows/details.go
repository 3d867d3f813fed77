package workflows

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/wire"
)

// blockWidth is about what the UI's column shows of a block. It wraps none, so the end of a
// longer line would be out of sight of whoever approves it.
const blockWidth = 64

// details renders what a run waits for as the Markdown that Temporal's UI shows. Whatever came
// from a model, a tool or a user goes through block or plain, so that it stays text.
func details(task string, s agent.Status) string {
	var page strings.Builder
	fmt.Fprintf(&page, "**%s** %s\n\n", strings.ReplaceAll(string(s.State), "_", " "), plain(task))
	if s.State == agent.StateWaitingForHost {
		fmt.Fprintf(&page, "The run goes on when host %s returns. If it never will, send the signal `%s`:\n\n%s",
			plain(s.Host), wire.SignalHostLost, payload(agent.HostLoss{Host: s.Host}))
	}
	if outage := s.Outage; outage != nil && outage.Until.IsZero() {
		fmt.Fprintf(&page, "Since %s, %s.\n\n", stamp(outage.Since), plain(outage.Reason))
	} else if outage != nil {
		fmt.Fprintf(&page, "No model has answered since %s. The run tries again at %s, and gives up at %s.\n\n%s\n\n",
			stamp(outage.Since), stamp(outage.NextTry), stamp(outage.Until), plain(outage.Reason))
	}
	if n := len(s.Refusals); n > 0 {
		last := s.Refusals[n-1]
		fmt.Fprintf(&page, "**The last `%s` was refused** (`%s`): %s\n\n", last.Signal, last.Code, plain(last.Reason))
	}
	for _, p := range s.Pending {
		if p.Kind == agent.PendingTool {
			describeWait(&page, p)
		} else {
			describe(&page, p)
		}
	}
	return page.String()
}

func describeWait(page *strings.Builder, p agent.Pending) {
	fmt.Fprintf(page, "### %s: %s\n\n%s\n\n%sSince %s.", p.Kind, plain(p.Tool), plain(p.Reason), block(text.Ends(p.Arguments, 1<<10)), stamp(p.Since))
	if p.Expires.IsZero() { // the run looks at the work itself
		page.WriteString("\n\n")
		return
	}
	fmt.Fprintf(page, " To give it its result by %s, send the signal `%s`:\n\n%s", stamp(p.Expires), wire.SignalComplete, payload(agent.Completion{ID: p.ID}))
}

func describe(page *strings.Builder, p agent.Pending) {
	fmt.Fprintf(page, "### %s: %s\n\n%s\n\n%s", p.Kind, plain(p.Tool), plain(p.Reason), block(p.Arguments))
	fmt.Fprintf(page, "Since %s", stamp(p.Since))
	if p.Host != "" {
		fmt.Fprintf(page, ", on host %s", plain(p.Host))
	}
	if p.Key != "" {
		fmt.Fprintf(page, ", with key %s", plain(p.Key))
	}
	if !p.Expires.IsZero() {
		fmt.Fprintf(page, "; denied at %s", stamp(p.Expires))
	}
	page.WriteString(".\n\n")
	if p.LastOutput != "" {
		page.WriteString("Last output:\n\n" + block(p.LastOutput))
	}
	offer := func(when, signal, body string) {
		fmt.Fprintf(page, "%s, send the signal `%s`:\n\n%s", when, signal, body)
	}
	verdict := func(when string, v agent.Verdict, sandbox string) {
		offer(when+" (fill in `evidence`)", wire.SignalReconcile, payload(agent.Reconciliation{
			ID:             p.ID,
			Digest:         p.Digest,
			Verdict:        v,
			SandboxID:      sandbox,
			EffectsStopped: v != agent.VerdictAbandon,
		}))
	}
	switch p.Kind {
	case agent.PendingApproval:
		offer("To allow it", wire.SignalApprove, payload(agent.Approval{ID: p.ID, Digest: p.Digest, Approved: true}))
		offer("To deny it", wire.SignalApprove, payload(agent.Approval{ID: p.ID, Digest: p.Digest}))
		return
	case agent.PendingQuestion:
		offer("To reply", wire.SignalAnswer, payload(agent.Answer{ID: p.ID}))
		return
	case agent.PendingEffect:
		verdict("If it happened and is over", agent.VerdictApplied, "")
		verdict("If it did not happen and no longer can", agent.VerdictNotApplied, "")
	case agent.PendingSandbox:
		for _, candidate := range p.Candidates {
			verdict("To adopt this sandbox", agent.VerdictAdopt, candidate)
		}
	}
	verdict("To give up", agent.VerdictAbandon, "")
}

func payload[T any](decision T) string {
	encoded, _ := json.MarshalIndent(decision, "", " ") // strings and booleans always encode
	return wire.MarkdownBlock(string(encoded))
}

func block(s string) string {
	var rows []string
	for line := range strings.Lines(s) {
		for row := range slices.Chunk([]rune(strings.TrimSuffix(line, "\n")), blockWidth) {
			rows = append(rows, string(row))
		}
	}
	return wire.MarkdownBlock(strings.Join(rows, "\n"))
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func plain(s string) string { return wire.MarkdownText(s, 2<<10) }
