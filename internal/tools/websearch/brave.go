package websearch

import (
	"encoding/json"
	"html"
	"net/url"
	"strconv"
	"strings"

	"github.com/reckon/reckon/internal/text"
)

const braveRoot = "https://api.search.brave.com"

// brave speaks https://api-dashboard.search.brave.com/api-reference/web/search/get.
type brave struct{}

func (brave) path() string { return "/res/v1/web/search" }

func (brave) parameters(query string, limit int) url.Values {
	return url.Values{
		"q":                {query},
		"count":            {strconv.Itoa(limit)},
		"result_filter":    {"web"},
		"text_decorations": {"false"},
	}
}

func (brave) parse(body []byte) ([]hit, error) {
	var reply struct {
		Type string `json:"type"`
		// Web is left out when nothing was found.
		Web struct {
			Results []struct {
				Title       string `json:"title"`
				URL         string `json:"url"`
				Description string `json:"description"`
			} `json:"results"`
		} `json:"web"`
	}
	if json.Unmarshal(body, &reply) != nil || reply.Type != "search" {
		return nil, errNotResults
	}
	var hits []hit
	for _, result := range reply.Web.Results {
		hits = append(hits, hit{title: unmark(result.Title), url: result.URL, snippet: unmark(result.Description)})
	}
	return hits, nil
}

var dropHighlights = strings.NewReplacer("<strong>", "", "</strong>", "")

// unmark turns Brave's markup into text. Other tags stay, since they are what the page says, as in
// vector<int>.
func unmark(s string) string { return html.UnescapeString(dropHighlights.Replace(s)) }

// explain gives Brave's code, which says more than its status: a wrong key is a 422.
func (brave) explain(_ int, body []byte) string {
	var reply struct {
		Error struct {
			Code string `json:"code"`
		} `json:"error"`
	}
	_ = json.Unmarshal(body, &reply) // a proxy's page has no code
	return text.Line(reply.Error.Code, maxTitle)
}
