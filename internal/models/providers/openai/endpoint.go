// Package openai speaks Chat Completions and the Responses API, to OpenAI, Azure and the many
// servers that imitate them.
package openai

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"

	sdk "github.com/sashabaranov/go-openai"

	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/models/providers/transport"
)

// Endpoint holds what both APIs need besides a request.
type Endpoint struct {
	Headers map[string]string
	// ExtraBody sets top-level fields of every request. A nil value removes the field.
	ExtraBody map[string]any
	// KeyHeader sends the key as api-key, as Azure wants it, and not as a bearer token.
	KeyHeader bool
	// AzureVersion selects Azure's older routes, with this api-version.
	AzureVersion string
}

// A call is one request. As the library's HTTP client, it adds the fields that the library
// cannot express, and cleans the event stream.
type call struct {
	endpoint Endpoint
	exchange transport.Exchange
	events   transport.Events
	// fields are laid over the body that the library wrote.
	fields map[string]any
}

func newCall(endpoint Endpoint) *call {
	return &call{
		endpoint: endpoint,
		exchange: transport.Exchange{Headers: endpoint.Headers},
		events:   transport.Events{Frame: frame},
	}
}

func frame(out *bytes.Buffer, _ string, data []byte) {
	// The space hides a leading `"error": null` from the library, which would stop at it.
	out.WriteString("data: { ")
	out.Write(data[1:])
	out.WriteByte('\n')
}

func (c *call) client(request provider.Request) *sdk.Client {
	config := sdk.DefaultConfig(request.Key)
	config.BaseURL = request.BaseURL
	config.HTTPClient = c
	if c.endpoint.AzureVersion != "" {
		config.APIType = sdk.APITypeAzureAD
		config.APIVersion = c.endpoint.AzureVersion
		config.AzureModelMapperFunc = url.PathEscape
	}
	switch {
	case c.endpoint.KeyHeader && c.endpoint.AzureVersion != "":
		config.APIType = sdk.APITypeAzure
	case c.endpoint.KeyHeader:
		config.APIType = sdk.APITypeCloudflareAzure // In the library this is Azure's header with plain routes.
	}
	return sdk.NewClientWithConfig(config)
}

// Do implements [sdk.HTTPDoer].
func (c *call) Do(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodPost {
		return c.exchange.Client().Do(request)
	}
	body, err := c.completeBody(request.Body)
	if err != nil {
		return nil, err
	}
	request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	request.Body = io.NopCloser(bytes.NewReader(body))
	request.ContentLength = int64(len(body))

	response, err := c.exchange.Client().Do(request)
	if err == nil {
		c.events.Attach(response)
	}
	return response, err
}

// completeBody decodes only what the library wrote. The conversation, which is nearly all of a
// request, is in c.fields and is encoded once.
func (c *call) completeBody(written io.Reader) ([]byte, error) {
	var head map[string]json.RawMessage
	if err := json.NewDecoder(written).Decode(&head); err != nil {
		return nil, err
	}
	for name, value := range head {
		if _, ok := c.fields[name]; !ok {
			c.fields[name] = value
		}
	}
	for name, value := range c.endpoint.ExtraBody {
		c.fields[name] = value
		if value == nil {
			delete(c.fields, name)
		}
	}
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(c.fields)
	return body.Bytes(), err
}

// An assembler builds a reply from the events of one of the two APIs.
type assembler interface {
	add(event []byte) error
	// reply returns [transport.ErrCut] unless the events, or a closing [DONE], prove the reply complete.
	reply(done bool) (provider.Reply, error)
}

// eventStream is what the library's streams have in common.
type eventStream interface {
	RecvRaw() ([]byte, error)
	Close() error
}

// assemble reads to the end of the stream, since usage and errors can follow a finish reason.
func (c *call) assemble(stream eventStream, a assembler) (provider.Reply, error) {
	defer func() { _ = stream.Close() }()
	var err error
	for err == nil {
		var event []byte
		event, err = stream.RecvRaw()
		if err == nil {
			err = a.add(event)
		}
	}
	err = cmp.Or(c.events.Err(), err)
	if !errors.Is(err, io.EOF) {
		return provider.Reply{}, c.exchange.Explain(err)
	}
	reply, err := a.reply(c.events.Done())
	if err != nil {
		return provider.Reply{}, c.exchange.Explain(err)
	}
	return reply, nil
}
