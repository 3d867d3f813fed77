package llm

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/text"
)

const (
	maxNameBytes = 64
	// portableIDBytes is the one length that every provider accepts: Mistral allows no other.
	portableIDBytes = 9
	// visibleNUL is Unicode's picture of the character, which some providers refuse.
	visibleNUL = "␀"
)

var (
	illegalInName = regexp.MustCompile(`[^\w-]`)
	anyID         = regexp.MustCompile(`.`)
	plainID       = regexp.MustCompile(`^[\w-]+$`)
	portableID    = regexp.MustCompile(`^[a-zA-Z0-9]{9}$`)
	// An escaped backslash is passed over, so that the text \u0000 is not taken for a NUL.
	escapedNULs = strings.NewReplacer(`\\`, `\\`, `\u0000`, visibleNUL)
)

func blank(s string) bool { return strings.TrimSpace(s) == "" }

func legalText(s string) string { return strings.ReplaceAll(s, "\x00", visibleNUL) }

func legalJSON(s string) string {
	if !strings.Contains(s, `\u0000`) {
		return s
	}
	return escapedNULs.Replace(s)
}

func legalName(name string) string {
	if name == "" {
		return "unnamed"
	}
	return text.Head(illegalInName.ReplaceAllString(name, "_"), maxNameBytes)
}

// legalArguments replaces anything but an object. The call's result says what was wrong with it.
func legalArguments(arguments string) string {
	if strings.HasPrefix(strings.TrimSpace(arguments), "{") && json.Valid([]byte(arguments)) {
		return legalJSON(arguments)
	}
	return "{}"
}

// idSet holds the call ids of a conversation.
type idSet map[string]bool

func usedIDs(messages []provider.Message) idSet {
	ids := idSet{}
	for _, m := range messages {
		for _, call := range m.Calls {
			ids[call.ID] = true
		}
	}
	return ids
}

// claim returns id if it is new and legal, and otherwise a portable one derived from it.
func (s idSet) claim(id string, legal *regexp.Regexp) string {
	usable := legal.MatchString(id)
	for !usable || s[id] {
		id = text.Digest(fmt.Sprint(len(s), id))[:portableIDBytes]
		usable = true
	}
	s[id] = true
	return id
}
