package e2b_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reckon/reckon/internal/fake/e2b"
)

// answer is a whole response.
type answer struct {
	status int
	header http.Header
	body   string
}

// open sends a request with the API key, and takes its other headers as names and values in turn.
func open(t *testing.T, method, url, body string, headers ...string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Close = true // On a reused connection, net/http may send a request again.
	req.Header.Set("X-API-Key", e2b.APIKey)
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	return http.DefaultClient.Do(req)
}

func send(t *testing.T, method, url, body string, headers ...string) answer {
	t.Helper()
	resp, err := open(t, method, url, body, headers...)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	content, _ := io.ReadAll(resp.Body) // Some streams are cut on purpose.
	return answer{resp.StatusCode, resp.Header, string(content)}
}

func (a answer) want(t *testing.T, status int) answer {
	t.Helper()
	if a.status != status {
		t.Fatalf("got %d %s, want %d", a.status, a.body, status)
	}
	return a
}

// create makes a sandbox that needs no token. fields, if any, begin with a comma.
func create(t *testing.T, server *e2b.Server, fields string) e2b.Sandbox {
	t.Helper()
	send(t, "POST", server.URL+"/sandboxes", `{"templateID":"base","timeout":600`+fields+`}`).want(t, http.StatusCreated)
	all := server.Sandboxes()
	return all[len(all)-1]
}

// wantListed checks the ids on one page of a listing, and returns the token of the next.
func wantListed(t *testing.T, url string, want ...string) string {
	t.Helper()
	got := send(t, "GET", url, "").want(t, http.StatusOK)
	var page []struct{ SandboxID string }
	if err := json.Unmarshal([]byte(got.body), &page); err != nil {
		t.Fatal(err)
	}
	var ids []string
	for _, item := range page {
		ids = append(ids, item.SandboxID)
	}
	if !slices.Equal(ids, want) || strings.Contains(got.body, "envdAccessToken") {
		t.Errorf("%s listed %s, want %v and no token", url, got.body, want)
	}
	return got.header.Get("X-Next-Token")
}

func TestRefusedCreateMakesNoSandbox(t *testing.T) {
	t.Parallel()
	server := start(t)
	for _, body := range []string{
		`not JSON`,
		`{}`,
		`{"templateID":"base","timeout":0}`,
		`{"templateID":"base","timeout":3601}`,
		`{"templateID":"base","network":{"allowPublicTraffic":false}}`,
	} {
		send(t, "POST", server.URL+"/sandboxes", body).want(t, http.StatusBadRequest)
	}
	send(t, "POST", server.URL+"/sandboxes", `{"templateID":"base"}`, "X-API-Key", "other").want(t, http.StatusUnauthorized)
	if made := server.Sandboxes(); len(made) > 0 {
		t.Errorf("made %v", made)
	}
}

func TestSandboxIsOpenToTheNetworkUnlessItsCreateSaysOtherwise(t *testing.T) {
	t.Parallel()
	server := start(t)
	if box := create(t, server, ""); !box.Internet || !box.PublicPorts {
		t.Errorf("by default: %+v", box)
	}
	box := create(t, server, `,"secure":true,"allow_internet_access":false,"network":{"allowPublicTraffic":false}`)
	if box.Internet || box.PublicPorts {
		t.Errorf("when closed: %+v", box)
	}
}

func TestIdempotencyKeyReplaysARefusalToo(t *testing.T) {
	t.Parallel()
	server := start(t)
	server.RefuseCreates(1, http.StatusServiceUnavailable, "no_room")
	for _, c := range []struct {
		key    string
		status int
	}{{"k", 503}, {"k", 503}, {"new", 201}} {
		send(t, "POST", server.URL+"/v2/sandboxes", `{"templateID":"base"}`, "Idempotency-Key", c.key).want(t, c.status)
	}
}

func TestHeldCreateHasNoSandboxAndHoldsItsKey(t *testing.T) {
	t.Parallel()
	server := start(t)
	arrived, release := server.HoldCreate()
	server.DropCreateReplies(1)
	lost := make(chan error)
	go func() {
		resp, err := open(t, "POST", server.URL+"/v2/sandboxes", `{"templateID":"base"}`, "Idempotency-Key", "k")
		if err == nil {
			_ = resp.Body.Close()
		}
		lost <- err
	}()
	<-arrived
	early := send(t, "POST", server.URL+"/v2/sandboxes", `{"templateID":"base"}`, "Idempotency-Key", "k")
	if !strings.Contains(early.body, "idempotency_in_progress") || len(server.Sandboxes()) > 0 {
		t.Errorf("while held: %s, with %v", early.body, server.Sandboxes())
	}
	release()
	if err := <-lost; err == nil || len(server.Live()) != 1 {
		t.Errorf("once released: %v, with %v", err, server.Live())
	}
}

func TestTimeoutMayShortenALeaseButConnectMayNot(t *testing.T) {
	t.Parallel()
	server := start(t)
	box := create(t, server, "")
	for _, c := range []struct {
		route   string
		seconds int
		status  int
		lasts   time.Duration
	}{
		{"connect", 120, http.StatusOK, 10 * time.Minute},
		{"timeout", 120, http.StatusNoContent, 2 * time.Minute},
		{"connect", 1800, http.StatusOK, 30 * time.Minute},
		{"connect", 7200, http.StatusBadRequest, 30 * time.Minute},
		{"timeout", 7200, http.StatusNoContent, time.Hour},
	} {
		send(t, "POST", server.URL+"/sandboxes/"+box.ID+"/"+c.route, fmt.Sprintf(`{"timeout":%d}`, c.seconds)).want(t, c.status)
		if lasts := server.Sandboxes()[0].EndsAt.Sub(box.StartedAt).Round(time.Minute); lasts != c.lasts {
			t.Errorf("after %s of %d s it lasts %v, want %v", c.route, c.seconds, lasts, c.lasts)
		}
	}
}

func TestPausedSandboxLooksMissingToSomeRoutes(t *testing.T) {
	t.Parallel()
	server := start(t)
	box := create(t, server, "")
	route := server.URL + "/sandboxes/" + box.ID
	send(t, "POST", route+"/pause", "").want(t, http.StatusNoContent)

	send(t, "POST", route+"/pause", "").want(t, http.StatusConflict)
	send(t, "POST", route+"/timeout", `{"timeout":60}`).want(t, http.StatusNotFound)
	send(t, "GET", server.URL+"/health", "", "E2b-Sandbox-Id", box.ID).want(t, http.StatusBadGateway)
	wantListed(t, server.URL+"/sandboxes")
	wantListed(t, server.URL+"/v2/sandboxes?state=running")
	wantListed(t, server.URL+"/v2/sandboxes", box.ID)

	send(t, "POST", route+"/connect", `{"timeout":60}`).want(t, http.StatusCreated)
	send(t, "GET", server.URL+"/health", "", "E2b-Sandbox-Id", box.ID).want(t, http.StatusNoContent)
}

func TestFailedKillLeavesItsSandboxAndAnEndedOneIsNotFound(t *testing.T) {
	t.Parallel()
	server := start(t)
	killed := server.URL + "/sandboxes/" + create(t, server, "").ID
	server.FailKills(1)
	send(t, "DELETE", killed, "").want(t, http.StatusInternalServerError)
	send(t, "GET", killed, "").want(t, http.StatusOK)
	send(t, "DELETE", killed, "").want(t, http.StatusNoContent)
	send(t, "DELETE", killed, "").want(t, http.StatusNotFound)

	expired := create(t, server, "").ID
	server.Expire(expired)
	send(t, "GET", server.URL+"/sandboxes/"+expired, "").want(t, http.StatusNotFound)
	send(t, "GET", server.URL+"/sandboxes/Not-An-ID", "").want(t, http.StatusBadRequest)
	if all := server.Sandboxes(); all[0].State != e2b.Killed || all[1].State != e2b.Expired {
		t.Errorf("got %+v", all)
	}
}

func TestListingComesInPagesNewestFirst(t *testing.T) {
	t.Parallel()
	server := start(t)
	var ids []string
	for range 3 {
		ids = append(ids, create(t, server, `,"secure":true`).ID)
	}
	list := server.URL + "/v2/sandboxes?limit=2"
	next := wantListed(t, list, ids[2], ids[1])
	if last := wantListed(t, list+"&nextToken="+next, ids[0]); last != "" {
		t.Errorf("the last page leads to %q", last)
	}
	wantListed(t, list+"&order=asc", ids[0], ids[1])
	for _, bad := range []string{"limit=0", "limit=101", "limit=x", "metadata=a", "metadata=a=b=c"} {
		send(t, "GET", server.URL+"/v2/sandboxes?"+bad, "").want(t, http.StatusBadRequest)
	}
}

func TestMetadataFilterIsUnescapedThreeTimes(t *testing.T) {
	t.Parallel()
	server := start(t)
	plus := create(t, server, `,"metadata":{"k":"a+b"}`)
	space := create(t, server, `,"metadata":{"k":"a b"}`)
	twice := url.QueryEscape(url.QueryEscape("a+b"))
	wantListed(t, server.URL+"/v2/sandboxes?metadata=k="+twice, space.ID)
	wantListed(t, server.URL+"/v2/sandboxes?metadata=k="+url.QueryEscape(twice), plus.ID)
}

func TestDelayedListingHidesOnlyNewSandboxes(t *testing.T) {
	t.Parallel()
	server := start(t)
	old := create(t, server, "")
	reveal := server.DelayListing()
	fresh := create(t, server, "")
	wantListed(t, server.URL+"/v2/sandboxes", old.ID)
	send(t, "GET", server.URL+"/sandboxes/"+fresh.ID, "").want(t, http.StatusOK)
	reveal()
	wantListed(t, server.URL+"/v2/sandboxes", fresh.ID, old.ID)
}
