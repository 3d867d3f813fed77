// Package details writes the Markdown that Temporal's UI shows for a run. Whatever came from a model, a
// tool or a user goes through block or plain, so that it stays text.
package details

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

// blockWidth is about what the UI's column shows of a block. It wraps none, so the end of a
// longer line would be out of sight of whoever approves it.
const blockWidth = 64

// Page is what there is to tell of a run.
type Page struct {
	Task string
	// URL is that of the run's own page, if it has one.
	URL    string
	Status agent.Status
	// Decisions are the latest, oldest first.
	Decisions []agent.Decided
}

// Markdown tells what the run waits for or how it has ended, and who has decided what.
func (p Page) Markdown() string {
	var w writer
	s := p.Status
	headline := strings.ReplaceAll(string(s.State), "_", " ")
	if s.Result != nil {
		headline = string(s.Result.Outcome)
	}
	w.say("**%s** %s", headline, plain(p.Task))
	if p.URL != "" {
		w.say("[Open the run's page](<%s>) to read its transcript, or to decide with a click.", p.URL)
	}
	if n := len(s.Refusals); n > 0 {
		last := s.Refusals[n-1]
		w.say("**The last `%s` was refused** (`%s`): %s", last.Signal, last.Code, plain(last.Reason))
	}
	if s.Result != nil {
		w.result(*s.Result)
	} else {
		w.delay(s)
	}
	for _, pending := range s.Pending {
		w.pending(pending)
	}
	w.decisions(p.Decisions)
	return w.String()
}

type writer struct{ strings.Builder }

// say adds a paragraph.
func (w *writer) say(format string, args ...any) { fmt.Fprintf(w, format+"\n\n", args...) }

func (w *writer) block(s string) {
	var rows []string
	for line := range strings.SplitSeq(strings.TrimSuffix(s, "\n"), "\n") {
		for runes := []rune(line); ; runes = runes[blockWidth:] {
			rows = append(rows, string(runes[:min(len(runes), blockWidth)]))
			if len(runes) <= blockWidth {
				break
			}
		}
	}
	w.WriteString(wire.MarkdownBlock(strings.Join(rows, "\n")))
}

// delay tells of a wait for a host or a model.
func (w *writer) delay(s agent.Status) {
	if s.State == agent.StateWaitingForHost {
		w.say("The run goes on when host %s returns.", plain(s.Host))
		w.offer("If it never will", wire.SignalHostLost, field{"host", s.Host}, field{"evidence", ""})
	}
	switch outage := s.Outage; {
	case outage == nil:
	case outage.Until.IsZero():
		w.say("Since %s, %s.", stamp(outage.Since), plain(outage.Reason))
	default:
		w.say("No model has answered since %s. The run tries again at %s, and gives up at %s.", stamp(outage.Since), stamp(outage.NextTry), stamp(outage.Until))
		w.say("%s", plain(outage.Reason))
	}
}

func (w *writer) result(result agent.Result) {
	if failure := result.Error; failure != nil {
		w.say("**Error** `%s`: %s", failure.Code, plain(failure.Reason))
		w.say("**What to do:** %s", policy.Advice(failure.Code))
	}
	for _, open := range result.Unresolved {
		w.say("**Unresolved** when the run ended: %s %s", plain(open.Tool), plain(string(plainjson.Unescape([]byte(open.Arguments)))))
	}
	if answer := strings.TrimSpace(cmp.Or(string(result.Output), result.Text)); answer != "" {
		w.say("### Answer")
		for line := range strings.Lines(text.Clip(answer, 4<<10)) {
			w.say("%s", plain(line))
		}
	}
	if len(result.Changed) > 0 {
		w.say("**Changed files** (%d): %s", len(result.Changed), plain(strings.Join(result.Changed, ", ")))
	}
	effects := "possible"
	if result.SideEffects == agent.EffectsNone {
		effects = "none"
	}
	w.say("**Side effects:** %s. **Cost:** %s.", effects, policy.DescribeUsage(result.Usage))
}

func (w *writer) decisions(all []agent.Decided) {
	if len(all) == 0 {
		return
	}
	w.say("### Decisions")
	for _, d := range all {
		fmt.Fprintf(w, "- %s: **%s** by %s: %s", stamp(d.Time), d.What, cmp.Or(plain(d.By), "somebody unnamed"), plain(d.About))
		if d.Why != "" {
			fmt.Fprintf(w, ", saying %s", plain(d.Why))
		}
		w.WriteString("\n")
	}
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func plain(s string) string { return wire.MarkdownText(s, 2<<10) }
