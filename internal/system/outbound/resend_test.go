package outbound

import (
	"net/http"
	"strings"
	"testing"

	"github.com/reckon/reckon/internal/fake/h2reset"
)

func TestResetStreamDoesNotSendAPostAgain(t *testing.T) {
	server, err := h2reset.Start()
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	original := fresh
	defer func() { fresh = original }()
	fresh = &http.Transport{DisableKeepAlives: true, Protocols: h2reset.Protocols()}

	resp, err := Endpoint{URL: server.URL}.Client().Post(server.URL, "text/plain", strings.NewReader("pay"))
	if err == nil {
		_ = resp.Body.Close()
	}
	if server.Requests() != 1 {
		t.Errorf("the server got %d requests (%v)", server.Requests(), err)
	}
}
