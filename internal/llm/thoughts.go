package llm

import (
	"regexp"
	"strings"
	"unicode"
)

// thoughtTags maps the tags with which models open their reasoning to those that close it. They
// reach the text when a server has no parser for the model's reasoning.
var thoughtTags = map[string]string{
	"<think>":                        "</think>",
	"<thinking>":                     "</thinking>",
	"<thought>":                      "</thought>",
	"<reasoning>":                    "</reasoning>",
	"<seed:think>":                   "</seed:think>",
	"[THINK]":                        "[/THINK]",
	"◁think▷":                        "◁/think▷",
	"<|channel|>analysis<|message|>": "<|channel|>final<|message|>",
}

// lonelyClose matches a closing tag that is used, and not spoken of. Some chat templates put the
// opening tag in the prompt, so that the reply has only this one.
var lonelyClose = regexp.MustCompile("(?:^|[^ `'\"(])(</think>)|(</think>)\n")

// splitThoughts takes the reasoning off the front of a reply. Reasoning that is never closed
// leaves no answer. With lonely, all that comes before a closing tag is reasoning too.
func splitThoughts(reply string, lonely bool) (answer, thoughts string) {
	var found []string
	for {
		rest, closing := cutOpeningTag(reply)
		if closing == "" {
			break
		}
		thought, after, _ := strings.Cut(rest, closing)
		found = append(found, strings.TrimSpace(thought))
		reply = trimLeft(after)
	}
	if len(found) > 0 || !lonely {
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

// cutOpeningTag returns no closing tag unless s begins with an opening one.
func cutOpeningTag(s string) (rest, closing string) {
	s = trimLeft(s)
	for opening, closing := range thoughtTags {
		if rest, found := strings.CutPrefix(s, opening); found {
			return rest, closing
		}
	}
	return s, ""
}

func mayOpenThought(s string) bool {
	for opening := range thoughtTags {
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
		if rest, closing := cutOpeningTag(l.held); closing != "" {
			l.held = rest
			l.closing = closing
			continue
		}
		if mayOpenThought(l.held) {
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
