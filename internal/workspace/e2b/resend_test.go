package e2b

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/h2reset"
)

func TestResetStreamSendsNoCreateOrScriptAgain(t *testing.T) {
	for _, client := range []*http.Client{pooled, unpooled} {
		original := client.Transport
		defer func() { client.Transport = original }()
		client.Transport = &http.Transport{Protocols: h2reset.Protocols()}
	}
	for name, send := range map[string]func(url string) error{
		"create": func(url string) error {
			_, err := (&provider{config: Config{APIURL: url}}).Create(t.Context(), nil, time.Hour)
			return err
		},
		"script": func(url string) error {
			box := &sandbox{provider: &provider{config: Config{SandboxURL: url}}, id: "box"}
			box.access.Store(&record{})
			_, err := box.Run(t.Context(), "echo once >> ledger")
			return err
		},
	} {
		server, err := h2reset.Start()
		if err != nil {
			t.Fatal(err)
		}
		defer server.Close()
		err = send(server.URL)
		if server.Requests() != 1 || errors.Is(err, agent.ErrRejected) {
			t.Errorf("%s: the server got %d requests, and the error is %v", name, server.Requests(), err)
		}
	}
}

func TestGatewaysStatusProvesNothingOfACreate(t *testing.T) {
	for status, rejected := range map[int]bool{400: false, 404: false, 429: false, 401: true, 403: true} {
		gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
		defer gateway.Close()
		_, err := (&provider{config: Config{APIURL: gateway.URL}}).Create(t.Context(), nil, time.Hour)
		if errors.Is(err, agent.ErrRejected) != rejected {
			t.Errorf("status %d: %v", status, err)
		}
	}
}
