package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/wire"
)

// viaHTTP reaches runs through a worker's HTTP API.
type viaHTTP struct{ base, token string }

// call is a request to it.
type call struct {
	method, path string
	query        url.Values
	body         json.RawMessage
}

// web follows no redirect, which would turn a decision into a GET.
var web = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// open returns a reply that is a success. The caller closes its body.
func (h viaHTTP) open(ctx context.Context, c *Client, what call) (*http.Response, error) {
	target := h.base + what.path
	maps.DeleteFunc(what.query, func(_ string, values []string) bool { return len(values) == 0 || values[0] == "" })
	if len(what.query) > 0 {
		target += "?" + what.query.Encode()
	}
	request, err := http.NewRequestWithContext(ctx, cmp.Or(what.method, http.MethodGet), target, bytes.NewReader(what.body))
	if err != nil {
		return nil, agent.Errorf(agent.CodeInvalidRequest, "the API's URL: %v", err)
	}
	request.Header.Set("Content-Type", "application/json")
	if h.token != "" {
		request.Header.Set("Authorization", "Bearer "+h.token)
	}
	if c.tenant != nil {
		request.Header.Set(wire.TenantHeader, url.QueryEscape(*c.tenant))
	}
	response, err := web.Do(request)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response, nil
	}
	defer response.Body.Close()
	return nil, h.failure(response)
}

func (h viaHTTP) failure(response *http.Response) error {
	var failure wire.HTTPFailure
	if json.NewDecoder(io.LimitReader(response.Body, 64<<10)).Decode(&failure) == nil && failure.Error.Code != "" {
		return &failure.Error
	}
	if response.StatusCode >= http.StatusInternalServerError { // a proxy's, say
		return agent.Errorf(agent.CodeUnavailable, "%s answers %s", h.base, response.Status)
	}
	return agent.Errorf(agent.CodeInvalidRequest, "%s answers %s, and does not seem to be reckon's API", h.base, response.Status)
}

func (h viaHTTP) fetch(ctx context.Context, c *Client, what call) ([]byte, error) {
	response, err := h.open(ctx, c, what)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}

func fetchJSON[T any](ctx context.Context, h viaHTTP, c *Client, what call) (reply T, err error) {
	encoded, err := h.fetch(ctx, c, what)
	if err == nil && len(encoded) > 0 {
		err = json.Unmarshal(encoded, &reply)
	}
	return reply, err
}

// fetchAll yields the items of a list.
func fetchAll[T any](ctx context.Context, h viaHTTP, c *Client, path string, query url.Values) iter.Seq2[T, error] {
	return eachItem(func(after string) (wire.Page[T], error) {
		paged := url.Values{"cursor": {after}}
		maps.Copy(paged, query)
		return fetchJSON[wire.Page[T]](ctx, h, c, call{path: path, query: paged})
	})
}

// segment escapes dots too, so that no name can mean a parent.
func segment(name string) string { return "/" + strings.ReplaceAll(url.PathEscape(name), ".", "%2E") }

func runPath(id string) string { return "/v1/runs" + segment(id) }

func moment(t time.Time) []string {
	if t.IsZero() {
		return nil
	}
	return []string{t.Format(time.RFC3339Nano)}
}

func (h viaHTTP) start(ctx context.Context, c *Client, id string, request agent.Request) error {
	_, err := h.fetch(ctx, c, call{method: http.MethodPut, path: runPath(id), body: plainjson.Must(request)})
	return err
}

func (h viaHTTP) send(ctx context.Context, c *Client, request agent.Request) (*Run, error) {
	started, err := fetchJSON[wire.Started](ctx, h, c, call{method: http.MethodPost, path: "/v1/runs", body: plainjson.Must(request)})
	if err != nil {
		return nil, err
	}
	return c.Get(started.RunID), nil
}

func (h viaHTTP) list(ctx context.Context, c *Client, filter Filter) iter.Seq2[agent.Status, error] {
	return onceEach(eachItem(func(after string) (wire.Page[agent.Status], error) {
		return h.listPage(ctx, c, filter, wire.Paging{After: after})
	}))
}

func (h viaHTTP) listPage(ctx context.Context, c *Client, f Filter, paging wire.Paging) (wire.Page[agent.Status], error) {
	query := url.Values{
		"state": {string(f.State)}, "outcome": {string(f.Outcome)},
		"tenant": {f.Tenant}, "project": {f.Project}, "session": {f.Session},
		"from": moment(f.From), "to": moment(f.To), "cursor": {paging.After},
	}
	if paging.Limit > 0 {
		query.Set("limit", strconv.Itoa(paging.Limit))
	}
	pairs, _ := url.ParseQuery(f.Metadata) // the filter has passed its check
	for key, values := range pairs {
		for _, value := range values {
			query.Add("metadata", key+"="+value)
		}
	}
	return fetchJSON[wire.Page[agent.Status]](ctx, h, c, call{path: "/v1/runs", query: query})
}

func (h viaHTTP) pending(ctx context.Context, c *Client, tenant string) iter.Seq2[agent.Pending, error] {
	return fetchAll[agent.Pending](ctx, h, c, "/v1/pending", url.Values{"tenant": {tenant}})
}

func (h viaHTTP) effects(ctx context.Context, c *Client, f agent.EffectFilter) iter.Seq2[agent.Effect, error] {
	return fetchAll[agent.Effect](ctx, h, c, "/v1/effects", url.Values{"tool": {f.Tool}, "tenant": {f.Tenant}, "from": moment(f.From), "to": moment(f.To)})
}

func (h viaHTTP) usage(ctx context.Context, c *Client, f agent.UsageFilter) iter.Seq2[agent.TenantUsage, error] {
	return fetchAll[agent.TenantUsage](ctx, h, c, "/v1/usage", url.Values{"by": {f.By}, "tenant": {f.Tenant}, "from": moment(f.From), "to": moment(f.To)})
}

func (h viaHTTP) erase(ctx context.Context, c *Client, what agent.Erasure) (agent.Erased, error) {
	return fetchJSON[agent.Erased](ctx, h, c, call{method: http.MethodPost, path: "/v1/erase", body: plainjson.Must(what)})
}

func (h viaHTTP) status(ctx context.Context, r *Run) (agent.Status, error) {
	return fetchJSON[agent.Status](ctx, h, r.client, call{path: runPath(r.id)})
}

func (h viaHTTP) cancel(ctx context.Context, r *Run) error { return h.decide(ctx, r, "cancel", nil) }

func (h viaHTTP) decide(ctx context.Context, r *Run, name string, payload json.RawMessage) error {
	ack, err := fetchJSON[agent.Ack](ctx, h, r.client, call{method: http.MethodPost, path: runPath(r.id) + "/" + name, body: payload})
	if err == nil && !ack.Accepted {
		return fmt.Errorf("%s gave no acknowledgement", h.base)
	}
	return err
}

func (h viaHTTP) replay(ctx context.Context, r *Run) (agent.Scope, *Client, error) {
	status, err := h.status(ctx, r)
	return status.Scope, r.client, err
}

func (h viaHTTP) report(ctx context.Context, r *Run) (agent.Report, error) {
	return fetchJSON[agent.Report](ctx, h, r.client, call{path: runPath(r.id) + "/report"})
}

func (h viaHTTP) transcript(ctx context.Context, r *Run) iter.Seq2[agent.Message, error] {
	return fetchAll[agent.Message](ctx, h, r.client, runPath(r.id)+"/transcript", nil)
}

var readPaths = map[wire.ConsoleOp[wire.ReadInput, wire.Chunk]]string{
	wire.ReadArtifact: "/artifacts",
	wire.ReadFile:     "/files",
	wire.ReadDiff:     "/diff",
	wire.ReadRequest:  "/turns",
}

func (h viaHTTP) read(ctx context.Context, r *Run, op wire.ConsoleOp[wire.ReadInput, wire.Chunk], name string) ([]byte, error) {
	path := runPath(r.id) + readPaths[op]
	if op != wire.ReadDiff {
		path += segment(name)
	}
	return h.fetch(ctx, r.client, call{path: path})
}
