package llm

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/reckon/reckon/internal/chat"
	"github.com/reckon/reckon/internal/text"
)

// What stands in for content that a provider requires and the history lacks.
const (
	noText   = "(empty)"
	noOutput = "(no output)"
	noResult = "No result was recorded for this call. It may or may not have taken effect."
	noVision = "\n[An image is left out: this model cannot see images.]"
	goOn     = "Continue."
)

const (
	maxNameBytes = 64
	// portableIDBytes is the one length that every provider accepts: Mistral allows no other.
	portableIDBytes = 9
)

var (
	illegalInName = regexp.MustCompile(`[^\w-]`)
	portableID    = regexp.MustCompile(`^[a-zA-Z0-9]{9}$`)
)

// repair returns a copy of history that a strict provider accepts. A message's repair depends on
// no later turn, so each request begins with the last one and the provider's cache holds.
func repair(history []chat.Message, origin string, vision bool) []chat.Message {
	r := repairer{origin: origin, vision: vision, ids: idSet{}, out: make([]chat.Message, 0, len(history)+1)}
	for len(history) > 0 {
		end := 1
		for end < len(history) && history[end].Role != chat.Assistant {
			end++
		}
		r.turn(history[:end])
		history = history[end:]
	}
	r.yield()
	return r.out
}

type repairer struct {
	origin string
	vision bool
	ids    idSet
	out    []chat.Message
}

// turn takes an assistant's message and all up to the next. Results come first, one for each
// call and in the calls' order; a result that answers none of them is dropped.
func (r *repairer) turn(messages []chat.Message) {
	if messages[0].Role == chat.Assistant {
		r.yield()
		r.answer(messages[0], slices.Clone(messages[1:]))
	}
	for _, m := range messages {
		if m.Role == chat.User {
			r.add(chat.Message{Role: chat.User, Text: m.Text, Images: m.Images}, noText)
		}
	}
}

// yield makes it the model's turn to speak.
func (r *repairer) yield() {
	if len(r.out) == 0 || r.out[len(r.out)-1].Role == chat.Assistant {
		r.out = append(r.out, chat.Message{Role: chat.User, Text: goOn})
	}
}

func (r *repairer) answer(m chat.Message, rest []chat.Message) {
	asked, native := m.Calls, m.Origin == r.origin
	m.Images, m.Calls = nil, make([]chat.Call, len(asked))
	for i, call := range asked {
		m.Calls[i] = chat.Call{ID: r.ids.claim(call.ID, native), Name: legalName(call.Name), Arguments: legalArguments(call.Arguments)}
		if native {
			m.Calls[i].Opaque = call.Opaque
		}
	}
	if !native {
		m.Opaque = nil
	}
	if len(asked) == 0 {
		r.add(m, noText)
		return
	}
	r.add(m, "")

	var images []string
	for i, call := range asked {
		result := chat.Message{Role: chat.Tool, CallID: m.Calls[i].ID, Text: noResult}
		if at := slices.IndexFunc(rest, func(m chat.Message) bool { return m.Role == chat.Tool && m.CallID == call.ID }); at >= 0 {
			result.Text, images = rest[at].Text, append(images, rest[at].Images...)
			rest = slices.Delete(rest, at, at+1)
		}
		r.add(result, noOutput)
	}
	if len(images) > 0 { // Only a user's message can carry images.
		r.add(chat.Message{Role: chat.User, Text: "The tool calls above returned these images.", Images: images}, "")
	}
}

func (r *repairer) add(m chat.Message, ifBlank string) {
	if blank(m.Text) {
		m.Text = ifBlank
	}
	if len(m.Images) > 0 && !r.vision {
		m.Text, m.Images = m.Text+noVision, nil
	}
	r.out = append(r.out, m)
}

func blank(s string) bool { return strings.TrimSpace(s) == "" }

func legalName(name string) string {
	if name == "" {
		return "unnamed"
	}
	return text.Head(illegalInName.ReplaceAllString(name, "_"), maxNameBytes)
}

// legalArguments replaces anything but an object. The call's result says what was wrong with it.
func legalArguments(arguments string) string {
	if strings.HasPrefix(strings.TrimSpace(arguments), "{") && json.Valid([]byte(arguments)) {
		return arguments
	}
	return "{}"
}

// idSet holds the call ids of a conversation.
type idSet map[string]bool

func usedIDs(messages []chat.Message) idSet {
	ids := idSet{}
	for _, m := range messages {
		for _, call := range m.Calls {
			ids[call.ID] = true
		}
	}
	return ids
}

// claim returns id if it is new and the provider will take it, and otherwise one derived from it.
// A provider takes the ids that it issued (native ones), whatever their form.
func (s idSet) claim(id string, native bool) string {
	usable := id != "" && (native || portableID.MatchString(id))
	for !usable || s[id] {
		id, usable = text.Digest(fmt.Sprint(len(s), id))[:portableIDBytes], true
	}
	s[id] = true
	return id
}
