package websearch_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/tools/websearch"
)

func search(t *testing.T, config websearch.Config, arguments string) (string, error) {
	t.Helper()
	tool, err := websearch.Tool(config)
	if err != nil {
		t.Fatal(err)
	}
	action, err := tool.Prepare(t.Context(), tools.Call{Arguments: json.RawMessage(arguments)})
	if err != nil {
		t.Fatal(err)
	}
	result, err := action.Do(t.Context())
	return result.Text, err
}

func wantText(t *testing.T, config websearch.Config, arguments, want string) {
	t.Helper()
	if got, err := search(t, config, arguments); got != want || err != nil {
		t.Errorf("got %q and error %v, want %q", got, err, want)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got error %v, want one that says %q", err, part)
	}
}

func echo(query string) []page {
	return []page{{Title: query, URL: "https://example.com/a", Content: "A snippet.", Description: "A snippet."}}
}

func TestQueryArrivesWholeAndResultsAreNumbered(t *testing.T) {
	eachService(t, echo, func(t *testing.T, config websearch.Config) {
		wantText(t, config, `{"query": "c++ & é #1 format=csv"}`, "1. c++ & é #1 format=csv\n   https://example.com/a\n   A snippet.")
	})
}

func TestNoResultIsNotAFailure(t *testing.T) {
	eachService(t, func(string) []page { return nil }, func(t *testing.T, config websearch.Config) {
		wantText(t, config, `{"query": "x"}`, "[Nothing was found. Try fewer or other words.]")
	})
}

func TestPageCannotForgeAResultOrDriveATerminal(t *testing.T) {
	hostile := func(string) []page {
		return []page{
			{Title: "script", URL: "javascript:alert(1)"},
			{Title: "a\n2. b\x1b[2J\x00", URL: "https://example.com/", Content: "vector<int> isn't\nlong", Description: "<strong>vector</strong>&lt;int&gt; isn&#x27;t\nlong"},
		}
	}
	eachService(t, hostile, func(t *testing.T, config websearch.Config) {
		wantText(t, config, `{"query": "x"}`, "1. a 2. b\uFFFD[2J\uFFFD\n   https://example.com/\n   vector<int> isn't long")
	})
}

func TestOutputIsBounded(t *testing.T) {
	long := strings.Repeat("é", 5000)
	flood := func(string) []page {
		return slices.Repeat([]page{{Title: long, URL: "https://example.com/" + long[:900], Content: long, Description: long}}, 50)
	}
	eachService(t, flood, func(t *testing.T, config websearch.Config) {
		for limit, want := range map[int]int{0: 8, 2: 2, 1000: 20} {
			got, err := search(t, config, fmt.Sprintf(`{"query": "x", "limit": %d}`, limit))
			if hits := strings.Count(got, "https://"); hits != want || len(got) > want*1750 || err != nil {
				t.Errorf("limit %d gave %d results in %d bytes: %v", limit, hits, len(got), err)
			}
		}
	})
}

func TestBadQueryIsNotSent(t *testing.T) {
	config := fakeSearXNG(t, func(query string) []page {
		t.Errorf("%q was sent", query)
		return nil
	})
	for query, advice := range map[string]string{" ": "give a few words", strings.Repeat("a ", 51): "key words", strings.Repeat("a", 401): "key words"} {
		_, err := search(t, config, fmt.Sprintf(`{"query": %q}`, query))
		wantError(t, err, advice)
	}
}

func TestURLMayBeTheWholeAddressWithParameters(t *testing.T) {
	address := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		send(w, http.StatusOK, `{"results": `+encode(echo(r.URL.String()))+`}`)
	}))
	config := websearch.Config{Type: "searxng", URL: address + "/search/?language=de&format=csv"}
	wantText(t, config, `{"query": "x"}`, "1. /search?format=json&language=de&q=x\n   https://example.com/a\n   A snippet.")
}

func TestFailureNamesItsCause(t *testing.T) {
	for _, test := range []struct {
		status int
		body   string
		cause  string
	}{
		{http.StatusForbidden, "Forbidden", "search.formats"},
		{http.StatusBadGateway, "", "HTTP 502"},
		{http.StatusOK, "<!DOCTYPE html>", "web_search.url"},
		{http.StatusOK, "{}", "web_search.url"},
		{http.StatusOK, strings.Repeat(" ", 5<<20), "too large"},
		{http.StatusOK, `{"results": [], "unresponsive_engines": [["google", "CAPTCHA"]]}`, "google: CAPTCHA"},
	} {
		address := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { send(w, test.status, test.body) }))
		_, err := search(t, websearch.Config{Type: "searxng", URL: address}, `{"query": "x"}`)
		wantError(t, err, test.cause)
	}

	config := fakeBrave(t, echo)
	t.Setenv(keyEnv, "another-key")
	_, err := search(t, config, `{"query": "x"}`)
	wantError(t, err, "HTTP 422: SUBSCRIPTION_TOKEN_INVALID")
}

func TestBrokenConnectionDoesNotShowTheAddress(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer server.Close()
	_, err := search(t, websearch.Config{Type: "searxng", URL: server.URL + "?tokens=private"}, `{"query": "x"}`)
	if err == nil || strings.Contains(err.Error(), "private") {
		t.Errorf("got error %v", err)
	}
}

func TestRedirectIsNotFollowed(t *testing.T) {
	t.Setenv(keyEnv, key)
	elsewhere := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	config := websearch.Config{Type: "brave", APIKeyEnv: keyEnv, URL: serve(t, http.RedirectHandler(elsewhere, http.StatusFound))}
	_, err := search(t, config, `{"query": "x"}`)
	wantError(t, err, "HTTP 302")
}

func TestRateLimitIsWaitedOut(t *testing.T) {
	var requests atomic.Int32
	address := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1) == 1 {
			send(w, http.StatusTooManyRequests, "")
			return
		}
		send(w, http.StatusOK, `{"results": [{"title": "a", "url": "https://example.com/", "content": null}]}`)
	}))
	wantText(t, websearch.Config{Type: "searxng", URL: address}, `{"query": "x"}`, "1. a\n   https://example.com/")
}

func TestBadConfigurationSaysWhatToChange(t *testing.T) {
	t.Setenv(keyEnv, key)
	address := serve(t, http.NotFoundHandler())
	for cause, config := range map[string]websearch.Config{
		"must be searxng or brave": {URL: address},
		"searxng needs url":        {Type: "searxng"},
		"http:// or https://":      {Type: "searxng", URL: "searx"},
		"leave out api_key_env":    {Type: "searxng", URL: address, APIKeyEnv: keyEnv},
		"brave needs api_key_env":  {Type: "brave", URL: address},
		"is not set":               {Type: "brave", URL: address, APIKeyEnv: keyEnv + "_UNSET"},
	} {
		_, err := websearch.Tool(config)
		wantError(t, err, cause)
	}
}
