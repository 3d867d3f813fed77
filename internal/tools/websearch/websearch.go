// Package websearch is the tool web_search, over SearXNG or Brave.
package websearch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
)

const (
	timeout       = 30 * time.Second
	defaultHits   = 8
	maxReplyBytes = 4 << 20

	// These three are Brave's limits. They hold for SearXNG too, so that the tool is one tool.
	maxHits       = 20
	maxQueryRunes = 400
	maxQueryWords = 50

	// These are in bytes.
	maxTitle   = 200
	maxURL     = 1000
	maxSnippet = 500
)

type arguments struct {
	Query string `json:"query"`
	Limit int    `json:"limit,omitempty" jsonschema:"default 8, max 20"`
}

// Tool returns web_search, or what is wrong with the configuration.
func Tool(config Config) (tools.Tool, error) {
	searcher, err := connect(config)
	if err != nil {
		return tools.Tool{}, fmt.Errorf("web_search: %w", err)
	}
	return tools.Tool{
		Spec: tools.Spec{
			Definition: tools.Define[arguments]("web_search", "Search the web for titles, URLs and snippets. The query goes to an outside service."),
			Class:      agent.ClassRead,
			Timeout:    timeout,
		},
		Prepare: tools.Direct(searcher.call),
	}, nil
}

func (c client) call(ctx context.Context, _ tools.Call, in arguments) (tools.Result, error) {
	words := strings.Fields(in.Query)
	query := strings.Join(words, " ")
	switch {
	case query == "":
		return tools.Result{}, errors.New("query is empty; give a few words to search for")
	case len(words) > maxQueryWords || utf8.RuneCountInString(query) > maxQueryRunes:
		return tools.Result{}, fmt.Errorf("query is over %d words or %d characters; keep only its key words", maxQueryWords, maxQueryRunes)
	case in.Limit < 0:
		return tools.Result{}, errors.New("limit cannot be negative; leave it out")
	}
	limit := min(cmp.Or(in.Limit, defaultHits), maxHits)
	hits, err := c.search(ctx, query, limit)
	if err != nil {
		return tools.Result{}, fmt.Errorf("the search service failed: %w; try once more later, or go on without it and say so", err)
	}
	return tools.Result{Text: render(hits, limit)}, nil
}

// render gives each field one line, so that a page cannot pass its text off as another result.
func render(hits []hit, limit int) string {
	var shown []string
	for _, h := range hits {
		if len(shown) == limit {
			break
		}
		if !isWebAddress(h.url) {
			continue
		}
		entry := fmt.Sprintf("%d. %s\n   %s\n   %s", len(shown)+1, text.Line(h.title, maxTitle), text.Line(h.url, maxURL), text.Line(h.snippet, maxSnippet))
		shown = append(shown, strings.TrimSpace(entry))
	}
	if len(shown) == 0 {
		return "[Nothing was found. Try fewer or other words.]"
	}
	return strings.Join(shown, "\n")
}

// isWebAddress also refuses one that is too long to show, since a part of it would lead elsewhere.
func isWebAddress(address string) bool {
	return len(address) <= maxURL && (strings.HasPrefix(address, "https://") || strings.HasPrefix(address, "http://"))
}
