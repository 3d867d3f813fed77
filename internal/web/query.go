package web

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/web/exchange"
	"github.com/reckon/reckon/internal/wire"
)

// checkQuery refuses a parameter that the route does not have, since a filter that is misspelt would match all.
func checkQuery(r *http.Request, route Route) error {
	if !strings.HasPrefix(route.Path, "/v1/") {
		return nil
	}
	given, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return agent.Errorf(agent.CodeMalformed, "the query cannot be read: %v", err)
	}
	var names []string
	for _, parameter := range route.Query {
		names = append(names, parameter.Name)
	}
	for name, values := range given {
		if !slices.Contains(names, name) {
			return agent.Errorf(agent.CodeMalformed, "the route has no parameter %.100q; it takes %v", name, names)
		}
		if len(values) > 1 && name != "metadata" {
			return agent.Errorf(agent.CodeMalformed, "the parameter %s is given twice", name)
		}
	}
	return nil
}

// query reads parameters, and keeps the first mistake.
type query struct {
	url.Values
	err error
}

func queryOf(x *exchange.Exchange) *query { return &query{Values: x.R.URL.Query()} }

func (q *query) fail(name, wanted string) {
	if q.err == nil {
		q.err = agent.Errorf(agent.CodeMalformed, "the parameter %s must be %s", name, wanted)
	}
}

func (q *query) time(name string) time.Time {
	written := q.Get(name)
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if parsed, err := time.Parse(layout, written); err == nil || written == "" {
			return parsed
		}
	}
	q.fail(name, "a time in RFC 3339, with any + escaped, or a date")
	return time.Time{}
}

func (q *query) paging() wire.Paging {
	limit, err := strconv.Atoi(cmp.Or(q.Get("limit"), "0"))
	if err != nil || limit < 0 {
		q.fail("limit", "a number that is not negative")
	}
	return wire.Paging{After: q.Get("cursor"), Limit: limit}
}

func (q *query) metadata() string {
	pairs := url.Values{}
	for _, pair := range q.Values["metadata"] {
		key, value, isPair := strings.Cut(pair, "=")
		if !isPair {
			q.fail("metadata", "KEY=VALUE")
		}
		pairs.Add(key, value)
	}
	return pairs.Encode()
}
