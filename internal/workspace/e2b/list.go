package e2b

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/reckon/reckon/agent"
)

// maxPages, of 100 sandboxes each, ends a listing that would go on for ever.
const maxPages = 1000

func (p *provider) List(ctx context.Context, metadata map[string]string) ([]agent.SandboxInfo, error) {
	query := url.Values{"state": {"running,paused"}}
	if len(metadata) > 0 {
		query.Set("metadata", filter(metadata))
	}
	var all []agent.SandboxInfo
	seen := map[string]bool{}
	for range maxPages {
		var page []record
		header, err := p.call(ctx, channel{client: pooled}, http.MethodGet, "/v2/sandboxes?"+query.Encode(), nil, &page)
		if err != nil {
			return nil, fmt.Errorf("e2b: list sandboxes: %w", err)
		}
		for _, found := range page {
			// Callers kill what is listed, so the server's filter is not taken on trust.
			if !seen[found.ID] && found.has(metadata) {
				seen[found.ID] = true
				all = append(all, found.info())
			}
		}
		next := header.Get("X-Next-Token")
		if next == "" {
			return all, nil
		}
		query.Set("nextToken", next)
	}
	return nil, fmt.Errorf("e2b: list sandboxes: more than %d pages", maxPages)
}

func (r record) has(metadata map[string]string) bool {
	for key, want := range metadata {
		if got, ok := r.Metadata[key]; !ok || got != want {
			return false
		}
	}
	return true
}

// filter escapes twice, since the server unescapes the whole parameter and then each part of it.
func filter(metadata map[string]string) string {
	escape := func(s string) string { return url.QueryEscape(url.QueryEscape(s)) }
	var pairs []string
	for key, value := range metadata {
		pairs = append(pairs, escape(key)+"="+escape(value))
	}
	return strings.Join(pairs, "&")
}
