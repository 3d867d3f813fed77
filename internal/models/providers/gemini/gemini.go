// Package gemini speaks Google's generateContent API, to the Gemini API and to Vertex AI.
package gemini

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"strings"

	"google.golang.org/genai"

	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/models/providers/cloud"
	"github.com/reckon/reckon/internal/models/providers/transport"
)

// noKey stands in for a key, without which the SDK would look for one in the environment.
const noKey = "none"

// Generate is the generateContent API.
type Generate struct {
	Headers map[string]string
	// ExtraBody is merged into every request, at any depth. A nil value removes a top-level field.
	ExtraBody map[string]any
	// Vertex is nil for the Gemini API.
	Vertex *cloud.Google
}

// Ask implements [provider.Model].
func (api Generate) Ask(ctx context.Context, request provider.Request, onDelta func(provider.Delta)) (provider.Reply, error) {
	a := assembler{onDelta: onDelta}
	exchange := &transport.Exchange{}
	events := &transport.Events{Frame: func(out *bytes.Buffer, _ string, data []byte) {
		a.raw = append(a.raw, bytes.Clone(data))
		fmt.Fprintf(out, "data: %s\n\n", data)
	}}
	client, err := api.client(ctx, request, exchange, streaming{exchange, events})
	if err != nil {
		return provider.Reply{}, err
	}

	for chunk, failure := range client.Models.GenerateContentStream(ctx, request.Model, nil, api.config(request)) {
		err = failure
		if failure == nil {
			err = a.add(chunk)
		}
		if err != nil {
			break // The iterator would go on.
		}
	}
	var reply provider.Reply
	err = cmp.Or(events.Err(), err)
	if err == nil {
		reply, err = a.reply()
	}
	if err != nil {
		return provider.Reply{}, exchange.Explain(err)
	}
	return reply, nil
}

// streaming cleans the response of an exchange. The SDK fails on a comment.
type streaming struct {
	exchange *transport.Exchange
	events   *transport.Events
}

func (s streaming) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := s.exchange.RoundTrip(request)
	if err == nil {
		s.events.Attach(response)
	}
	return response, err
}

// client makes no retries, since it is given no options for them.
func (api Generate) client(ctx context.Context, request provider.Request, exchange *transport.Exchange, via http.RoundTripper) (*genai.Client, error) {
	exchange.Headers = map[string]string{}
	config := &genai.ClientConfig{
		Backend:     genai.BackendGeminiAPI,
		APIKey:      cmp.Or(request.Key, noKey),
		HTTPClient:  &http.Client{Transport: via},
		HTTPOptions: genai.HTTPOptions{BaseURL: request.BaseURL, APIVersion: "v1beta"},
	}
	if api.Vertex != nil {
		token, err := api.Vertex.Token(ctx, request.Key)
		if err != nil {
			return nil, err
		}
		exchange.Headers["Authorization"] = "Bearer " + token
		config.Backend = genai.BackendVertexAI
		config.APIKey = ""
		config.Project = api.Vertex.Project
		config.Location = api.Vertex.Region
		config.HTTPOptions.APIVersion = "v1beta1"
	}
	maps.Copy(exchange.Headers, api.Headers)
	client, err := genai.NewClient(ctx, config)
	if err != nil {
		return nil, exchange.Explain(err)
	}
	return client, nil
}

// List returns the ids of the endpoint's models.
func (api Generate) List(ctx context.Context, request provider.Request) ([]string, error) {
	exchange := &transport.Exchange{}
	client, err := api.client(ctx, request, exchange, exchange)
	if err != nil {
		return nil, err
	}
	page, err := client.Models.List(ctx, &genai.ListModelsConfig{PageSize: 1000})
	if err != nil {
		return nil, exchange.Explain(err)
	}
	ids := make([]string, len(page.Items))
	for i, model := range page.Items {
		ids[i] = strings.TrimPrefix(model.Name, "models/")
	}
	return ids, nil
}

// Limits asks the endpoint about the model. Vertex AI does not say.
func (api Generate) Limits(ctx context.Context, request provider.Request) (transport.Limits, error) {
	exchange := &transport.Exchange{}
	client, err := api.client(ctx, request, exchange, exchange)
	if err != nil {
		return transport.Limits{}, err
	}
	model, err := client.Models.Get(ctx, request.Model, nil)
	if err != nil {
		return transport.Limits{}, exchange.Explain(err)
	}
	return transport.Limits{Window: int(model.InputTokenLimit), Output: int(model.OutputTokenLimit)}, nil
}
