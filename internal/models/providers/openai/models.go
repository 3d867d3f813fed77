package openai

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/models/providers/transport"
)

const maxListBytes = 16 << 20

// List returns the ids of the endpoint's models.
func (e Endpoint) List(ctx context.Context, request provider.Request) ([]string, error) {
	c := newCall(e)
	list, err := c.client(request).ListModels(ctx)
	if err != nil {
		return nil, c.exchange.Explain(err)
	}
	ids := make([]string, len(list.Models))
	for i, model := range list.Models {
		ids[i] = model.ID
	}
	return ids, nil
}

// listedModel has the fields in which servers give a model's limits. OpenAI has none of them.
type listedModel struct {
	ID         string `json:"id"`
	VLLM       int    `json:"max_model_len"`
	OpenRouter int    `json:"context_length"`
	Groq       int    `json:"context_window"`
	Mistral    int    `json:"max_context_length"`
	// Meta is llama.cpp's. Its n_ctx_train is not what the server runs with.
	Meta struct {
		Window int `json:"n_ctx"`
	} `json:"meta"`
	TopProvider struct {
		Window int `json:"context_length"`
		Output int `json:"max_completion_tokens"`
	} `json:"top_provider"`
}

func (m listedModel) limits() transport.Limits {
	return transport.Limits{
		Window: cmp.Or(m.VLLM, m.TopProvider.Window, m.OpenRouter, m.Groq, m.Mistral, m.Meta.Window),
		Output: m.TopProvider.Output,
	}
}

// Limits asks the list of models, and then llama.cpp's properties.
func (e Endpoint) Limits(ctx context.Context, request provider.Request) (transport.Limits, error) {
	list, err := get[struct{ Data []listedModel }](ctx, e, request.Key, request.BaseURL+"/models")
	if err != nil && ctx.Err() != nil {
		return transport.Limits{}, err
	}
	at := slices.IndexFunc(list.Data, func(m listedModel) bool { return m.ID == request.Model })
	if len(list.Data) == 1 {
		at = 0 // A server with one model answers to any name.
	}
	if at >= 0 && list.Data[at].limits().Window > 0 {
		return list.Data[at].limits(), nil
	}

	type properties struct {
		Settings struct {
			Window int `json:"n_ctx"`
		} `json:"default_generation_settings"`
	}
	if found, _ := get[properties](ctx, e, request.Key, strings.TrimSuffix(request.BaseURL, "/v1")+"/props"); found.Settings.Window > 0 {
		return transport.Limits{Window: found.Settings.Window}, nil
	}
	return transport.Limits{}, err
}

// get reads fields that the library's types drop.
func get[T any](ctx context.Context, e Endpoint, key, url string) (T, error) {
	var value T
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return value, err
	}
	if key != "" {
		request.Header.Set("Authorization", "Bearer "+key)
	}
	exchange := transport.Exchange{Headers: e.Headers}
	response, err := exchange.Client().Do(request)
	if err != nil {
		return value, exchange.Explain(err)
	}
	defer func() { _ = response.Body.Close() }()
	err = json.NewDecoder(io.LimitReader(response.Body, maxListBytes)).Decode(&value)
	return value, err
}
