package outbound

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestHeadersStayWithTheirHost(t *testing.T) {
	echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { w.Header().Set("Seen", r.Header.Get("Key")) })
	home := httptest.NewServer(echo)
	other := httptest.NewServer(echo)
	defer home.Close()
	defer other.Close()
	client := Endpoint{URL: home.URL, Headers: map[string]string{"Key": "k"}}.Client()
	for url, want := range map[string]string{home.URL + "/path": "k", other.URL: ""} {
		resp, err := client.Get(url)
		if err != nil {
			t.Fatal(err)
		}
		_ = resp.Body.Close()
		if got := resp.Header.Get("Seen"); got != want {
			t.Errorf("%s saw %q, want %q", url, got, want)
		}
	}
}

func TestOversizedResponseIsAnError(t *testing.T) {
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, maxBody+1)) }))
	defer web.Close()
	resp, err := Endpoint{URL: web.URL}.Client().Get(web.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if n, err := io.Copy(io.Discard, resp.Body); err == nil {
		t.Errorf("read %d bytes", n)
	}
}
