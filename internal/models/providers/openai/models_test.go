package openai_test

import (
	"errors"
	"net/http"
	"testing"

	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/models/providers/openai"
	"github.com/reckon/reckon/internal/models/providers/providertest"
	"github.com/reckon/reckon/internal/models/providers/transport"
)

func limitsAt(t *testing.T, server *providertest.Server) transport.Limits {
	t.Helper()
	request := server.Hello("m")
	request.BaseURL += "/v1"
	limits, err := openai.Endpoint{}.Limits(t.Context(), request)
	if err != nil {
		t.Fatal(err)
	}
	return limits
}

func TestLimitsAreReadInEachServersForm(t *testing.T) {
	t.Parallel()
	for models, want := range map[string]transport.Limits{
		`{"id":"other","max_model_len":1},{"id":"m","max_model_len":8}`: {Window: 8},
		`{"id":"a","max_model_len":1},{"id":"b","max_model_len":2}`:     {},
		`{"id":"the only one","context_window":8}`:                      {Window: 8},
		`{"id":"m","max_context_length":8}`:                             {Window: 8},
		`{"id":"m","meta":{"n_ctx":8,"n_ctx_train":99}}`:                {Window: 8},
		`{"id":"m","meta":{"n_ctx_train":99}}`:                          {},

		`{"id":"m","context_length":99,"top_provider":{"context_length":8,"max_completion_tokens":2}}`: {Window: 8, Output: 2},
	} {
		if got := limitsAt(t, providertest.Answer(t, http.StatusOK, `{"data":[`+models+`]}`)); got != want {
			t.Errorf("%s: got %+v, want %+v", models, got, want)
		}
	}
}

func TestServerWithNoListIsAskedForItsProperties(t *testing.T) {
	t.Parallel()
	server := providertest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/props" || r.Header.Get("Authorization") != "Bearer "+providertest.Key {
			http.NotFound(w, r)
			return
		}
		_, _ = w.Write([]byte(`{"default_generation_settings":{"n_ctx":4096}}`))
	})
	providertest.Equal(t, limitsAt(t, server), transport.Limits{Window: 4096})
}

func TestListGivesIDsOrTheKindOfRefusal(t *testing.T) {
	t.Parallel()
	server := providertest.Answer(t, http.StatusOK, `{"data":[{"id":"b"},{"id":"a"}]}`)
	ids, err := openai.Endpoint{}.List(t.Context(), server.Hello(""))
	providertest.Equal(t, err, nil)
	providertest.Equal(t, ids, []string{"b", "a"})

	_, err = openai.Endpoint{}.List(t.Context(), providertest.Answer(t, http.StatusUnauthorized, `{}`).Hello(""))
	if failure, ok := errors.AsType[*provider.Error](err); !ok || failure.Kind != provider.Auth {
		t.Errorf("with a bad key: %v", err)
	}
}
