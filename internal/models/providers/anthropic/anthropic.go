// Package anthropic speaks the Messages API: to Anthropic, to Bedrock and Vertex AI, and to the
// servers that imitate it.
package anthropic

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	sdk "github.com/anthropics/anthropic-sdk-go"
	"github.com/anthropics/anthropic-sdk-go/bedrock"
	"github.com/anthropics/anthropic-sdk-go/option"
	"github.com/anthropics/anthropic-sdk-go/vertex"
	"github.com/aws/aws-sdk-go-v2/aws"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/models/providers/cloud"
	"github.com/reckon/reckon/internal/models/providers/transport"
)

// Messages is the Messages API.
type Messages struct {
	Headers map[string]string
	// ExtraBody sets top-level fields of every request. A nil value removes the field.
	ExtraBody map[string]any
	// EagerCalls has a call's arguments streamed as they are written, so that a long call is
	// not a long silence. Bedrock refuses the field.
	EagerCalls bool
	// At most one of the clouds is set.
	Bedrock *cloud.AWS
	Vertex  *cloud.Google
}

// Ask implements [provider.Model].
func (api Messages) Ask(ctx context.Context, request provider.Request, onDelta func(provider.Delta)) (provider.Reply, error) {
	exchange := &transport.Exchange{}
	events := &transport.Events{Frame: frame}
	// This comes before Bedrock's middleware, and so sees the events that it has decoded.
	clean := option.WithMiddleware(func(r *http.Request, next option.MiddlewareNext) (*http.Response, error) {
		response, err := next(r)
		if err == nil {
			events.Attach(response)
		}
		return response, err
	})
	client, err := api.client(ctx, request, exchange, clean)
	if err != nil {
		return provider.Reply{}, err
	}

	params, prefix := api.params(request)
	stream := client.Messages.NewStreaming(ctx, params, api.extraBody()...)
	defer func() { _ = stream.Close() }()
	a := assembler{onDelta: onDelta, prefix: prefix}
	for !a.stopped && stream.Next() {
		a.add(stream.Current())
	}
	if a.stopped {
		events.Stop()
	} else {
		err = cmp.Or(events.Err(), stream.Err(), transport.ErrCut)
	}
	if err == nil && a.stopReason == "" {
		err = transport.ErrCut
	}
	if err != nil {
		return provider.Reply{}, exchange.Explain(err)
	}
	return a.reply(), nil
}

// frame names an event by its type where a gateway has not, since the SDK skips the unnamed.
func frame(out *bytes.Buffer, name string, data []byte) {
	if name == "" {
		var event struct{ Type string }
		_ = json.Unmarshal(data, &event) // The SDK reports what is malformed.
		name = cmp.Or(event.Type, "message")
	}
	fmt.Fprintf(out, "event: %s\ndata: %s\n\n", name, data)
}

// client reads nothing from the environment, retries nothing and traces nothing by itself.
func (api Messages) client(ctx context.Context, request provider.Request, exchange *transport.Exchange, more ...option.RequestOption) (sdk.Client, error) {
	options := []option.RequestOption{
		option.WithoutEnvironmentDefaults(),
		option.WithoutOpenTelemetry(),
		option.WithMaxRetries(0),
		option.WithHTTPClient(exchange.Client()),
	}
	access, err := api.access(ctx, request.Key, exchange)
	if err != nil {
		return sdk.Client{}, err
	}
	options = slices.Concat(options, more, access)
	if request.BaseURL != "" {
		options = append(options, option.WithBaseURL(request.BaseURL))
	}
	for name, value := range api.Headers {
		options = append(options, option.WithHeader(name, value))
	}
	return sdk.NewClient(options...), nil
}

// access returns the options that route and authorize a request.
func (api Messages) access(ctx context.Context, key string, exchange *transport.Exchange) ([]option.RequestOption, error) {
	switch {
	case api.Bedrock != nil && key != "":
		// The SDK would prefer a token in the environment to this one, which may be a tenant's.
		exchange.Headers = map[string]string{"Authorization": "Bearer " + key}
		config := aws.Config{Region: api.Bedrock.Region, BearerAuthTokenProvider: bedrock.NewStaticBearerTokenProvider(key)}
		return []option.RequestOption{bedrock.WithConfig(config)}, nil
	case api.Bedrock != nil:
		credentials, err := api.Bedrock.Credentials(ctx)
		config := aws.Config{Region: api.Bedrock.Region, Credentials: credentials}
		return []option.RequestOption{bedrock.WithConfig(config)}, err
	case api.Vertex != nil:
		token, err := api.Vertex.Token(ctx, key)
		credentials := &google.Credentials{TokenSource: oauth2.StaticTokenSource(&oauth2.Token{AccessToken: token})}
		return []option.RequestOption{vertex.WithCredentials(ctx, api.Vertex.Region, api.Vertex.Project, credentials)}, err
	case key != "":
		return []option.RequestOption{option.WithAPIKey(key)}, nil
	}
	return nil, nil
}

// pathSyntax escapes what the SDK would read as a path into the body.
var pathSyntax = strings.NewReplacer(`\`, `\\`, ".", `\.`, "*", `\*`, "?", `\?`)

func (api Messages) extraBody() []option.RequestOption {
	var options []option.RequestOption
	for _, name := range slices.Sorted(maps.Keys(api.ExtraBody)) {
		path := pathSyntax.Replace(name)
		if value := api.ExtraBody[name]; value == nil {
			options = append(options, option.WithJSONDel(path))
		} else {
			options = append(options, option.WithJSONSet(path, value))
		}
	}
	return options
}

// List returns the ids of the endpoint's models. The clouds have no such route.
func (api Messages) List(ctx context.Context, request provider.Request) ([]string, error) {
	exchange := &transport.Exchange{}
	client, err := api.client(ctx, request, exchange)
	if err != nil {
		return nil, err
	}
	page, err := client.Models.List(ctx, sdk.ModelListParams{Limit: sdk.Int(1000)})
	if err != nil {
		return nil, exchange.Explain(err)
	}
	ids := make([]string, len(page.Data))
	for i, model := range page.Data {
		ids[i] = model.ID
	}
	return ids, nil
}

// Limits asks the endpoint about the model. The clouds have no such route.
func (api Messages) Limits(ctx context.Context, request provider.Request) (transport.Limits, error) {
	exchange := &transport.Exchange{}
	client, err := api.client(ctx, request, exchange)
	if err != nil {
		return transport.Limits{}, err
	}
	info, err := client.Models.Get(ctx, request.Model, sdk.ModelGetParams{})
	if err != nil {
		return transport.Limits{}, exchange.Explain(err)
	}
	return transport.Limits{Window: int(info.MaxInputTokens), Output: int(info.MaxTokens)}, nil
}
