package llm

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/models/media"
)

// What stands in for content that a provider requires and the history lacks.
const (
	noText     = "(empty)"
	noOutput   = "(no output)"
	noResult   = "No result was recorded for this call. It may or may not have taken effect."
	goOn       = "Continue."
	heard      = "I have the results."
	shownFiles = "The tool calls above returned these files."
)

var mistralModel = regexp.MustCompile(`(?i)m[ai](g|n)istral|mi[sx]tral|(code|dev)stral|(pi|vo)xtral`)

// A dialect is the form of conversation that one model accepts.
type dialect struct {
	// origin is that of the messages whose ids and signatures the model knows.
	origin     string
	signatures bool
	// legalID matches the call ids that it takes back.
	legalID *regexp.Regexp
	// mediaInResults is false where only a user's message can carry a file.
	mediaInResults bool
	// strictTurns lets a user speak only first, or after the assistant.
	strictTurns bool
	sees        func(mediaType string) bool
	fetches     func(mediaType string) bool
}

func (c *Client) dialect(q quirks) dialect {
	api := c.traits()
	textResults := api.TextResults != nil && api.TextResults(c.Model)
	isMistral := c.host() == mistralHost || mistralModel.MatchString(c.Model)
	legalID := anyID
	switch {
	case isMistral:
		legalID = portableID
	case api.PlainCallIDs:
		legalID = plainID
	}
	return dialect{
		legalID:        legalID,
		origin:         c.origin(),
		signatures:     !q.noSignatures,
		mediaInResults: !textResults,
		strictTurns:    q.strictTurns || isMistral,
		sees:           func(mediaType string) bool { return c.seesDespite(q, mediaType) },
		fetches:        c.Fetches,
	}
}

// repair returns history in a form that a strict provider accepts. A message's repair depends on
// no later turn, so each request begins with the last one and the provider's cache holds.
func repair(history []chat.Message, d dialect) []provider.Message {
	r := repairer{dialect: d, ids: idSet{}, out: make([]provider.Message, 0, len(history)+1)}
	signedFrom := 0
	for i, m := range history {
		if m.Rebased && m.Origin == d.origin {
			signedFrom = i
		}
	}
	for start := 0; start < len(history); {
		end := start + 1
		for end < len(history) && history[end].Role != chat.Assistant {
			end++
		}
		r.turn(history[start:end], d.signatures && start >= signedFrom)
		start = end
	}
	r.yield()
	return r.out
}

type repairer struct {
	dialect dialect
	ids     idSet
	out     []provider.Message
}

// turn takes an assistant's message and all up to the next. Results come first, one for each
// call and in the calls' order; a result that answers none of them is dropped.
func (r *repairer) turn(messages []chat.Message, signed bool) {
	if reply := messages[0]; reply.Role == chat.Assistant {
		r.yield()
		calls := r.addReply(reply, signed)
		r.addResults(reply.Calls, calls, slices.Clone(messages[1:]))
	}
	for _, m := range messages {
		if m.Role == chat.User {
			files, notes := r.show(m)
			r.addForUser(textOr(m.Text, noText)+notes, files)
		}
	}
}

// yield makes it the model's turn to speak.
func (r *repairer) yield() {
	if r.lastRole() == provider.Assistant {
		r.addForUser(goOn, nil)
	}
}

// lastRole is the assistant's at the start, as it is the user who speaks next.
func (r *repairer) lastRole() provider.Role {
	if len(r.out) == 0 {
		return provider.Assistant
	}
	return r.out[len(r.out)-1].Role
}

func (r *repairer) addReply(m chat.Message, signed bool) []provider.Call {
	native := m.Origin == r.dialect.origin
	sent := provider.Message{Role: provider.Assistant, Text: textOr(m.Text, "")}
	if len(m.Calls) == 0 {
		sent.Text = cmp.Or(sent.Text, noText)
	}
	if native && signed {
		sent.Opaque = m.Opaque
	}
	legalID := portableID
	if native {
		legalID = r.dialect.legalID
	}
	for _, call := range m.Calls {
		legal := provider.Call{ID: r.ids.claim(call.ID, legalID), Name: legalName(call.Name), Arguments: legalArguments(call.Arguments)}
		if native && signed {
			legal.Opaque = call.Opaque
		}
		sent.Calls = append(sent.Calls, legal)
	}
	r.out = append(r.out, sent)
	return sent.Calls
}

func (r *repairer) addResults(made []chat.Call, sent []provider.Call, rest []chat.Message) {
	var following []provider.Media
	for i, call := range made {
		found := chat.Message{Text: noResult}
		answers := func(m chat.Message) bool { return m.Role == chat.Tool && m.CallID == call.ID }
		if at := slices.IndexFunc(rest, answers); at >= 0 {
			found = rest[at]
			rest = slices.Delete(rest, at, at+1)
		}
		files, notes := r.show(found)
		result := provider.Message{Role: provider.Result, CallID: sent[i].ID, Tool: sent[i].Name, Text: textOr(found.Text, noOutput) + notes, Failed: found.Failed}
		if r.dialect.mediaInResults {
			result.Media = files
		} else {
			following = append(following, files...)
		}
		r.out = append(r.out, result)
	}
	if len(following) > 0 {
		r.addForUser(shownFiles, following)
	}
}

func (r *repairer) addForUser(said string, files []provider.Media) {
	switch {
	case r.dialect.strictTurns && r.lastRole() == provider.User:
		last := &r.out[len(r.out)-1]
		last.Text += "\n\n" + said
		last.Media = append(last.Media, files...)
		return
	case r.dialect.strictTurns && r.lastRole() == provider.Result:
		r.out = append(r.out, provider.Message{Role: provider.Assistant, Text: heard})
	}
	r.out = append(r.out, provider.Message{Role: provider.User, Text: said, Media: files})
}

// show returns the files of a message that the model can be shown, and a note for each other one.
func (r *repairer) show(m chat.Message) (files []provider.Media, notes string) {
	all := make([]chat.Media, 0, len(m.Images)+len(m.Media))
	for _, url := range m.Images {
		all = append(all, chat.Media{Type: media.ImageType(url), URL: url})
	}
	for _, file := range append(all, m.Media...) {
		shown := provider.Media{Name: legalText(file.Name), Type: file.Type, URL: file.URL}
		what := "An image"
		kind := "images"
		if file.Type == media.PDF {
			what = "A PDF"
			kind = "PDFs"
			shown.Name = cmp.Or(shown.Name, "document.pdf")
		}
		_, inline := shown.Base64()
		switch {
		case !r.dialect.sees(file.Type):
			notes += fmt.Sprintf("\n[%s is left out: this model cannot see %s.]", what, kind)
		case file.URL == "":
			notes += fmt.Sprintf("\n[%s is no longer shown, to save room.]", what)
		case !inline && !r.dialect.fetches(file.Type):
			notes += fmt.Sprintf("\n[%s is left out: this model cannot fetch it from its URL.]", what)
		default:
			files = append(files, shown)
		}
	}
	return files, notes
}

func textOr(s, ifBlank string) string {
	if blank(s) {
		return ifBlank
	}
	return legalText(s)
}
