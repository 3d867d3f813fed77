package websearch_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/reckon/reckon/internal/tools/websearch"
)

const (
	keyEnv = "RECKON_TEST_SEARCH_KEY"
	key    = "search-key-0123456789"
)

// page is a result, with the snippet under both services' names for it.
type page struct {
	Title       string `json:"title"`
	URL         string `json:"url"`
	Content     string `json:"content,omitempty"`
	Description string `json:"description,omitempty"`
}

// index answers a query.
type index func(query string) []page

func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func send(w http.ResponseWriter, status int, body string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write([]byte(body))
}

func encode(pages []page) string {
	encoded, _ := json.Marshal(append([]page{}, pages...))
	return string(encoded)
}

// onlyParameters fails the test for a parameter that the service does not document.
func onlyParameters(t *testing.T, r *http.Request, known ...string) {
	for name, values := range r.URL.Query() {
		if !slices.Contains(known, name) || len(values) != 1 {
			t.Errorf("the request has %s=%q", name, values)
		}
	}
}

// fakeSearXNG is an instance below the path /searx. Like a real one, it sends HTML unless it is
// asked for JSON.
func fakeSearXNG(t *testing.T, find index) websearch.Config {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /searx/search", func(w http.ResponseWriter, r *http.Request) {
		onlyParameters(t, r, "q", "format", "categories", "engines", "language", "pageno", "time_range", "safesearch")
		switch {
		case r.FormValue("format") != "json":
			_, _ = w.Write([]byte("<!DOCTYPE html>"))
		case r.FormValue("q") == "":
			send(w, http.StatusBadRequest, `{"error": "No query"}`)
		default:
			send(w, http.StatusOK, `{"results": `+encode(find(r.FormValue("q")))+`, "answers": [], "infoboxes": [], "unresponsive_engines": []}`)
		}
	})
	return websearch.Config{Type: "searxng", URL: serve(t, mux) + "/searx"}
}

func fakeBrave(t *testing.T, find index) websearch.Config {
	t.Setenv(keyEnv, key)
	refuse := func(w http.ResponseWriter, code string) {
		send(w, http.StatusUnprocessableEntity, `{"type": "ErrorResponse", "error": {"status": 422, "code": "`+code+`", "detail": "No."}}`)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /res/v1/web/search", func(w http.ResponseWriter, r *http.Request) {
		onlyParameters(t, r, "q", "count", "offset", "country", "search_lang", "safesearch", "freshness", "text_decorations", "result_filter")
		query := r.FormValue("q")
		count, _ := strconv.Atoi(r.FormValue("count"))
		switch {
		case r.Header.Get("X-Subscription-Token") != key:
			refuse(w, "SUBSCRIPTION_TOKEN_INVALID")
		case r.Header.Get("Accept") != "application/json", count < 1, count > 20:
			refuse(w, "VALIDATION")
		case query == "", len([]rune(query)) > 400, len(strings.Fields(query)) > 50:
			refuse(w, "VALIDATION")
		case len(find(query)) == 0:
			send(w, http.StatusOK, `{"type": "search"}`)
		default:
			pages := find(query)
			send(w, http.StatusOK, `{"type": "search", "web": {"type": "search", "results": `+encode(pages[:min(count, len(pages))])+`}}`)
		}
	})
	return websearch.Config{Type: "brave", URL: serve(t, mux), APIKeyEnv: keyEnv}
}

// eachService runs a test against both fakes.
func eachService(t *testing.T, find index, test func(*testing.T, websearch.Config)) {
	t.Run("searxng", func(t *testing.T) { test(t, fakeSearXNG(t, find)) })
	t.Run("brave", func(t *testing.T) { test(t, fakeBrave(t, find)) })
}
