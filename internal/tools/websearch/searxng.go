package websearch

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/reckon/reckon/internal/text"
)

// searXNG speaks https://docs.searxng.org/dev/search_api.
type searXNG struct{}

func (searXNG) path() string { return "/search" }

// parameters has no use for the limit, since SearXNG always sends a whole page.
func (searXNG) parameters(query string, _ int) url.Values {
	return url.Values{"q": {query}, "format": {"json"}}
}

func (searXNG) parse(body []byte) ([]hit, error) {
	var reply struct {
		Results []struct {
			Title   string `json:"title"`
			URL     string `json:"url"`
			Content string `json:"content"`
		} `json:"results"`
		// Unresponsive holds pairs of an engine's name and its trouble.
		Unresponsive [][]string `json:"unresponsive_engines"`
	}
	if json.Unmarshal(body, &reply) != nil || reply.Results == nil {
		return nil, errNotResults
	}
	// An instance whose engines all failed still answers 200, which must not pass for "no such page".
	if len(reply.Results) == 0 && len(reply.Unresponsive) > 0 {
		var troubles []string
		for _, pair := range reply.Unresponsive {
			troubles = append(troubles, strings.Join(pair, ": "))
		}
		return nil, fmt.Errorf("it found nothing, but some of its engines did not answer (%s)", text.Line(strings.Join(troubles, ", "), maxSnippet))
	}
	var hits []hit
	for _, result := range reply.Results {
		hits = append(hits, hit{title: result.Title, url: result.URL, snippet: result.Content})
	}
	return hits, nil
}

func (searXNG) explain(status int, _ []byte) string {
	switch status {
	case http.StatusForbidden:
		return "the instance's settings.yml must list json under search.formats"
	case http.StatusTooManyRequests:
		return "the instance's limiter may take the worker for a bot"
	}
	return ""
}
