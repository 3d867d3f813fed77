package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/reckon/reckon/internal/system/outbound"
)

const methodCall = "tools/call"

func (c *connection) httpClient(ctx context.Context) *http.Client {
	headers := map[string]string{}
	maps.Copy(headers, c.server.Headers)
	if c.id.secret != "" {
		maps.DeleteFunc(headers, func(name, _ string) bool { return strings.EqualFold(name, "Authorization") })
		headers["Authorization"] = "Bearer " + c.id.secret
	}
	endpoint := outbound.Endpoint{URL: c.server.URL, Headers: headers}
	client := endpoint.Client()
	if c.bearer != nil {
		client.Transport = bearerTransport{next: client.Transport, bearer: c.bearer, home: endpoint, lifetime: ctx}
	}
	client.Transport = sessionTransport{next: client.Transport, streamable: c.server.isStreamable()}
	return client
}

// envelope is what a request says of the message that it carries. It is zero if there is none.
type envelope struct {
	ID     json.RawMessage `json:"id"`
	Method string          `json:"method"`
}

func envelopeOf(request *http.Request) envelope {
	var message envelope
	if request.GetBody == nil {
		return message
	}
	if body, err := request.GetBody(); err == nil {
		defer body.Close()
		_ = json.NewDecoder(body).Decode(&message) // the SDK has encoded it
	}
	return message
}

// sessionTransport has a server's messages [adapted], and keeps one request's fault from the others.
// The SDK ends a session, and each call in flight, at a response that it cannot use. An error from
// its HTTP client costs only that request.
type sessionTransport struct {
	next       http.RoundTripper
	streamable bool
}

func (t sessionTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	sent := envelopeOf(request)
	// Only the protocols that have Mcp-Method have parameters in headers.
	if x := exchangeOf(request.Context()); x != nil && request.Header.Get("Mcp-Method") == methodCall {
		request = request.Clone(request.Context())
		maps.Copy(request.Header, x.headers)
	}
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	isOK := response.StatusCode/100 == 2
	if isOK && strings.HasPrefix(strings.ToLower(response.Header.Get("Content-Type")), "text/event-stream") {
		response.Body = filterLines(response.Body, new(eventFilter).take)
		return response, nil
	}
	isAsked := sent.ID != nil && sent.Method != ""
	if !t.streamable || request.Method != http.MethodPost || isOK && !isAsked {
		return response, nil
	}
	body, err := readReply(response)
	if err != nil {
		return nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

// readReply returns a response's body if that is a JSON-RPC reply which fits its status.
func readReply(response *http.Response) ([]byte, error) {
	defer response.Body.Close()
	body, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxLine))
	if err == nil {
		body, err = adapted(body)
	}
	if err != nil {
		return nil, err
	}
	status := statusError(response.StatusCode)
	message, _ := jsonrpc.DecodeMessage(body) // what is no message is no reply
	reply, isReply := message.(*jsonrpc.Response)
	if !isReply || status.isPassing() || status/100 != 2 && reply.Error == nil {
		return nil, status
	}
	return body, nil
}

// statusError is the status of a response that has no reply to use.
type statusError int

func (s statusError) Error() string {
	return fmt.Sprintf("HTTP %d %s in place of a reply", int(s), http.StatusText(int(s)))
}

// isPassing reports a status that says nothing of the session. Some servers give 500 for one that has expired.
func (s statusError) isPassing() bool {
	switch s {
	case http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	}
	return false
}

// isPassingFault reports whether a request failed on its way, or at a server that is overloaded.
func isPassingFault(err error) bool {
	if status, ok := errors.AsType[statusError](err); ok {
		return status.isPassing()
	}
	_, isNetworks := errors.AsType[*net.OpError](err)
	return isNetworks || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}
