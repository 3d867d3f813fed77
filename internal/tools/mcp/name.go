package mcp

import (
	"regexp"
	"strings"

	"github.com/reckon/reckon/internal/text"
)

const (
	maxName       = 64 // what model APIs allow
	maxServerName = 32
	hashLength    = 8
)

var (
	illegal = regexp.MustCompile(`[^A-Za-z0-9_-]`)
	// A server's part of a name has no double or final underscore, so no prefix begins another.
	plainServer = regexp.MustCompile(`^[A-Za-z0-9-]+(_[A-Za-z0-9-]+)*$`)
	separators  = regexp.MustCompile(`[^A-Za-z0-9-]+`)
)

// prefixOf returns how the names of a server's tools begin.
func prefixOf(server string) string {
	if len(server) > maxServerName || !plainServer.MatchString(server) {
		server = hashed(separators.ReplaceAllString(server, "_"), server, maxServerName)
	}
	return "mcp__" + server + "__"
}

// nameOf returns the name under which a model sees a tool. It depends on no other tool, so a
// name that a run has pinned keeps its meaning when the server's list changes.
func nameOf(server, tool string) string {
	prefix := prefixOf(server)
	if room := maxName - len(prefix); tool == "" || len(tool) > room || illegal.MatchString(tool) {
		tool = hashed(illegal.ReplaceAllString(tool, "_"), tool, room)
	}
	return prefix + tool
}

func hashed(legal, original string, limit int) string {
	return strings.TrimRight(text.Head(legal, limit-hashLength-1), "_") + "_" + text.Digest(original)[:hashLength]
}
