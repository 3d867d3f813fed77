package details

import (
	"fmt"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/wire"
)

func (w *writer) pending(p agent.Pending) {
	w.say("### %s: %s", p.Kind, plain(p.Tool))
	w.say("%s", plain(p.Reason))
	if p.Kind == agent.PendingTool {
		w.wait(p)
		return
	}
	w.block(asTyped(p.Arguments))
	facts := "Since " + stamp(p.Since)
	if p.Host != "" {
		facts += ", on host " + plain(p.Host)
	}
	if p.Key != "" {
		facts += ", with key " + plain(p.Key)
	}
	if !p.Expires.IsZero() {
		facts += "; denied at " + stamp(p.Expires)
	}
	w.say("%s.", facts)
	if p.LastOutput != "" {
		w.say("Last output:")
		w.block(p.LastOutput)
	}
	w.offerDecisions(p)
}

func (w *writer) wait(p agent.Pending) {
	w.block(text.Ends(asTyped(p.Arguments), 1<<10))
	w.say("Since %s.", stamp(p.Since))
	if !p.Expires.IsZero() { // otherwise the run looks at the work itself
		w.offer("To give it its result by "+stamp(p.Expires), wire.SignalComplete, idOf(p), field{"result", ""})
	}
}

// asTyped shows arguments as a shell or a file would get them. No line of a value can pass for another's name.
func asTyped(arguments string) string {
	fields, ok := plainjson.Fields([]byte(arguments))
	if !ok || len(fields) == 0 {
		return arguments
	}
	var lines []string
	for _, f := range fields {
		lines = append(lines, strings.ReplaceAll(f.Name+": "+f.Text, "\n", "\n  "))
	}
	return strings.Join(lines, "\n")
}

func (w *writer) offerDecisions(p agent.Pending) {
	id := idOf(p)
	digest := field{"digest", p.Digest}
	verdict := func(when string, v agent.Verdict, more ...field) {
		fields := []field{id, digest, {"verdict", v}, {"effects_stopped", v != agent.VerdictAbandon}, {"evidence", ""}}
		w.offer(when+" (fill in `evidence`)", wire.SignalReconcile, append(fields, more...)...)
	}
	switch p.Kind {
	case agent.PendingApproval:
		w.offer("To allow it", wire.SignalApprove, id, digest, field{"approved", true}, field{"message", ""})
		w.offer("To deny it", wire.SignalApprove, id, digest, field{"approved", false}, field{"message", ""})
		return
	case agent.PendingQuestion:
		w.offer("To reply", wire.SignalAnswer, id, field{"text", ""})
		return
	case agent.PendingEffect:
		verdict("If it happened and is over", agent.VerdictApplied)
		verdict("If it did not happen and no longer can", agent.VerdictNotApplied)
	case agent.PendingSandbox:
		for _, candidate := range p.Candidates {
			verdict("To adopt this sandbox", agent.VerdictAdopt, field{"sandbox_id", candidate})
		}
	}
	verdict("To give up", agent.VerdictAbandon)
}

// field is a member of a signal's payload: a string or a boolean.
type field struct {
	name  string
	value any
}

func (f field) String() string { return fmt.Sprintf(" %q: %s,", f.name, plainjson.Must(f.value)) }

// idOf is short where the whole would not fit the box.
func idOf(p agent.Pending) field {
	if whole := (field{"id", p.ID}); len(whole.String()) <= blockWidth {
		return whole
	}
	return field{"id", wire.ShortID(p.ID)}
}

// offer shows a payload to copy.
func (w *writer) offer(when, signal string, fields ...field) {
	w.say("%s, send the signal `%s`:", when, signal)
	payload := "{\n"
	for _, f := range fields {
		payload += f.String() + "\n"
	}
	w.WriteString(wire.MarkdownBlock(payload + ` "by": ""` + "\n}"))
}
