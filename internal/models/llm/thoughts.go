package llm

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/reckon/reckon/agent/provider"
)

// thoughtTags maps the tags with which models open their reasoning to those that close it. They
// reach the text when a server has no parser for the model's reasoning.
type thoughtTags map[string]string

var knownTags = thoughtTags{
	"<think>":                        "</think>",
	"<thinking>":                     "</thinking>",
	"<thought>":                      "</thought>",
	"<reasoning>":                    "</reasoning>",
	"<seed:think>":                   "</seed:think>",
	"[THINK]":                        "[/THINK]",
	"◁think▷":                        "◁/think▷",
	"<|channel|>analysis<|message|>": "<|channel|>final<|message|>",
}

// tagsFor leaves out the tags that the user speaks of, since an answer may then be asked to use them.
func tagsFor(request provider.Request) thoughtTags {
	asked := []string{request.System}
	for _, message := range request.Messages {
		if message.Role == provider.User {
			asked = append(asked, message.Text)
		}
	}
	tags := maps.Clone(knownTags)
	maps.DeleteFunc(tags, func(opening, closing string) bool {
		return slices.ContainsFunc(asked, func(s string) bool { return strings.Contains(s, opening) || strings.Contains(s, closing) })
	})
	return tags
}

// lonelyClose matches a closing tag that is used, and not spoken of. Some chat templates put the
// opening tag in the prompt, so that the reply has only this one.
var lonelyClose = regexp.MustCompile("(?:^|[^ `'\"(])(</think>)|(</think>)\n")

// split takes the reasoning off the front of a reply. Reasoning that is never closed
// leaves no answer. With lonely, all that comes before a closing tag is reasoning too.
func (tags thoughtTags) split(reply string, lonely bool) (answer, thoughts string) {
	var found []string
	for {
		rest, closing := tags.cutOpening(reply)
		if closing == "" {
			break
		}
		thought, after, _ := strings.Cut(rest, closing)
		found = append(found, strings.TrimSpace(thought))
		reply = trimLeft(after)
	}
	if len(found) > 0 || !lonely || tags["<think>"] == "" {
		return reply, strings.Join(found, "\n\n")
	}
	at := lonelyClose.FindStringSubmatchIndex(reply)
	if at == nil {
		return reply, ""
	}
	before := reply[:max(at[2], at[4])]
	if strings.Contains(before, "<think>") || strings.Count(before, "```")%2 == 1 {
		return reply, ""
	}
	return trimLeft(reply[max(at[3], at[5]):]), strings.TrimSpace(before)
}

// cutOpening returns no closing tag unless s begins with an opening one.
func (tags thoughtTags) cutOpening(s string) (rest, closing string) {
	s = trimLeft(s)
	for opening, closing := range tags {
		if rest, found := strings.CutPrefix(s, opening); found {
			return rest, closing
		}
	}
	return s, ""
}

func (tags thoughtTags) mayOpen(s string) bool {
	for opening := range tags {
		if strings.HasPrefix(opening, trimLeft(s)) {
			return true
		}
	}
	return false
}

func trimLeft(s string) string { return strings.TrimLeftFunc(s, unicode.IsSpace) }

// liveAnswer shows a reply's text as it arrives, without the reasoning at its front.
type liveAnswer struct {
	// show is nil if nobody watches.
	show func(string)
	tags thoughtTags
	// held is the text that may yet turn out to be a tag.
	held string
	// closing is the tag that ends the reasoning under way.
	closing            string
	thought, answering bool
}

func (l *liveAnswer) add(piece string) {
	if l.show == nil || piece == "" {
		return
	}
	l.held += piece
	for !l.answering {
		if l.closing != "" && !l.skipThought() {
			return
		}
		if rest, closing := l.tags.cutOpening(l.held); closing != "" {
			l.held = rest
			l.closing = closing
			continue
		}
		if l.tags.mayOpen(l.held) {
			return
		}
		l.answering = true
		if l.thought {
			l.held = trimLeft(l.held)
		}
	}
	l.flush()
}

// skipThought drops the reasoning that has come, and reports whether it has ended.
func (l *liveAnswer) skipThought() bool {
	_, after, ended := strings.Cut(l.held, l.closing)
	if !ended {
		l.held = l.held[max(len(l.held)-len(l.closing), 0):]
		return false
	}
	l.held = after
	l.closing = ""
	l.thought = true
	return true
}

func (l *liveAnswer) flush() {
	if l.held != "" && l.closing == "" {
		l.show(l.held)
	}
	l.held = ""
}
