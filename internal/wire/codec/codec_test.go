package codec_test

import (
	"bytes"
	"encoding/base64"
	"errors"
	"flag"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/reckon/reckon/internal/wire/codec"
)

func init() { _ = flag.Set("rapid.seed", "1") }

// key makes the key that is 32 times the letter, as a file written on Windows would hold it.
func key(t *testing.T, letter string) codec.Key {
	t.Setenv("KEY_"+letter, "\uFEFF"+base64.StdEncoding.EncodeToString([]byte(strings.Repeat(letter, 32)))+"\r\n")
	return codec.Key{ID: letter, Env: "KEY_" + letter}
}

func options(t *testing.T, keys ...codec.Key) (options client.Options) {
	t.Helper()
	if err := codec.Apply(codec.Config{Keys: keys}, &options); err != nil {
		t.Fatal(err)
	}
	return options
}

func encode(t rapid.TB, with converter.DataConverter, value string) *commonpb.Payload {
	payload, err := with.ToPayload(value)
	if err != nil {
		t.Fatal(err)
	}
	return payload
}

func TestRotationKeepsOlderPayloadsReadable(t *testing.T) {
	a, b := key(t, "a"), key(t, "b")
	before, after := options(t, a).DataConverter, options(t, b, a).DataConverter
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.String().Draw(t, "value")
		for _, writer := range []converter.DataConverter{converter.GetDefaultDataConverter(), before, after} {
			var got string
			if err := after.FromPayload(encode(t, writer, value), &got); err != nil || got != value {
				t.Fatalf("read %q, %v", got, err)
			}
		}
	})
	if err := before.FromPayload(encode(t, after, "new"), new(string)); err == nil || !strings.Contains(err.Error(), `key "b", which is not configured`) {
		t.Errorf("reading without the new key: %v", err)
	}
}

func TestChangedPayloadIsRefused(t *testing.T) {
	data := options(t, key(t, "a")).DataConverter
	rapid.Check(t, func(t *rapid.T) {
		payload := encode(t, data, "secret")
		at := rapid.IntRange(0, len(payload.Data)-1).Draw(t, "at")
		if rapid.Bool().Draw(t, "cut") {
			payload.Data = payload.Data[:at]
		} else {
			payload.Data[at] ^= 1
		}
		if data.FromPayload(payload, new(string)) == nil {
			t.Fatal("it was read")
		}
	})
}

func TestFailureHidesItsMessageCauseAndDetails(t *testing.T) {
	failures := options(t, key(t, "a")).FailureConverter
	failure := failures.ErrorToFailure(temporal.NewNonRetryableApplicationError("secret message", "Failed", errors.New("secret cause"), "secret detail"))
	if stored, _ := proto.Marshal(failure); bytes.Contains(stored, []byte("secret")) {
		t.Errorf("the server would store %q", stored)
	}
	var detail string
	got, ok := errors.AsType[*temporal.ApplicationError](failures.FailureToError(failure))
	if !ok || got.Message() != "secret message" || got.Details(&detail) != nil || detail != "secret detail" {
		t.Errorf("read back %v, with detail %q", got, detail)
	}
}

func TestBadConfigurationNamesItsCause(t *testing.T) {
	a := key(t, "a")
	t.Setenv("SHORT", "c2hvcnQ=")
	for want, config := range map[string]codec.Config{
		"no encryption keys":      {},
		"listed twice":            {Keys: []codec.Key{a, a}},
		"both id and env":         {Keys: []codec.Key{{Env: a.Env}}},
		"NO_KEY is not set":       {Keys: []codec.Key{{ID: "x", Env: "NO_KEY"}}},
		"SHORT does not hold 32":  {Keys: []codec.Key{{ID: "x", Env: "SHORT"}}},
		"NO_TOKEN is not set":     {Keys: []codec.Key{a}, TokenEnv: "NO_TOKEN"},
		`origin "*"`:              {Keys: []codec.Key{a}, Origins: []string{"*"}},
		`origin "http://ui/runs"`: {Keys: []codec.Key{a}, Origins: []string{"http://ui/runs"}},
	} {
		if _, err := codec.Handler(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestHandlerDecodesOnlyForItsOriginsAndToken(t *testing.T) {
	const ui = "http://localhost:8233"
	a := key(t, "a")
	t.Setenv("TOKEN", "sesame")
	handler, err := codec.Handler(codec.Config{Keys: []codec.Key{a}, Origins: []string{ui + "/"}, TokenEnv: "TOKEN"})
	if err != nil {
		t.Fatal(err)
	}
	body := protojson.Format(&commonpb.Payloads{Payloads: []*commonpb.Payload{encode(t, options(t, a).DataConverter, "secret")}})
	plain := base64.StdEncoding.EncodeToString([]byte(`"secret"`))

	for _, c := range []struct {
		name, method, origin, token, body string
		status                            int
		cors                              string
	}{
		{"the UI", "POST", ui, "sesame", body, 200, ui},
		{"the CLI", "POST", "", "sesame", body, 200, ""},
		{"a preflight", "OPTIONS", ui, "", "", 204, ui},
		{"another site", "POST", "http://localhost:9999", "sesame", body, 403, ""},
		{"no token", "POST", ui, "", body, 401, ui},
		{"a wrong token", "POST", "", "sesam", body, 401, ""},
		{"malformed", "POST", "", "sesame", "{", 400, ""},
		{"too large", "POST", "", "sesame", body + strings.Repeat(" ", 16<<20), 413, ""},
	} {
		request := httptest.NewRequest(c.method, "/decode", strings.NewReader(c.body))
		request.Header.Set("Origin", c.origin)
		request.Header.Set("Authorization", "Bearer "+c.token)
		response := httptest.NewRecorder()
		handler.ServeHTTP(response, request)
		answer, _ := io.ReadAll(response.Body)
		cors := response.Header().Get("Access-Control-Allow-Origin")
		if response.Code != c.status || cors != c.cors || bytes.Contains(answer, []byte(plain)) != (c.status == http.StatusOK) {
			t.Errorf("%s: status %d, allowed origin %q, body %q", c.name, response.Code, cors, answer)
		}
	}
}
