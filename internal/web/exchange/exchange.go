// Package exchange is one HTTP request that has been admitted: who asks, what they can reach, and how to
// read their body and answer them.
package exchange

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"slices"
	"time"

	"go.temporal.io/api/serviceerror"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/core/admin"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/web/access"
	"github.com/reckon/reckon/internal/wire"
)

const (
	// MaxBody allows for a request at its limit with many escapes. A chat's body has its whole history.
	MaxBody     = 4 << 20
	MaxChatBody = 16 << 20
	// patience is how long a body may take to come, and a write to go.
	patience = 30 * time.Second
)

// Exchange is a request and its reply.
type Exchange struct {
	W http.ResponseWriter
	R *http.Request
	// Caller's tenant binds Runs.
	Caller access.Caller
	Runs   *client.Client
	Admin  *admin.Admin

	// Stream is nil until one has been opened.
	Stream *Stream
}

// Asker is the caller as [admin.Admin] takes them.
func (x *Exchange) Asker() admin.Caller {
	return admin.Caller{Caller: wire.Caller{Tenant: x.Caller.Tenant}}
}

// tooLarge is the refusal of a body.
type tooLarge struct{ refusal *agent.Error }

func (t tooLarge) Error() string { return t.refusal.Error() }
func (t tooLarge) Unwrap() error { return t.refusal }

// Body reads the request's, up to a limit.
func (x *Exchange) Body(limit int64) ([]byte, error) {
	// Not every writer has deadlines.
	connection := http.NewResponseController(x.W)
	_ = connection.SetReadDeadline(time.Now().Add(patience))
	body, err := io.ReadAll(http.MaxBytesReader(x.W, x.R.Body, limit))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, tooLarge{agent.Errorf(agent.CodeLimited, "the body is over the limit of %d KiB", limit>>10)}
	}
	if err != nil {
		return nil, agent.Errorf(agent.CodeMalformed, "the body could not be read: %v", err)
	}
	_ = connection.SetReadDeadline(time.Time{})
	return bytes.TrimPrefix(body, []byte("\uFEFF")), nil
}

// Write sends a whole reply.
func (x *Exchange) Write(status int, contentType string, body []byte) error {
	x.W.Header().Set("Content-Type", contentType)
	x.W.WriteHeader(status)
	connection := http.NewResponseController(x.W)
	for part := range slices.Chunk(body, 256<<10) {
		_ = connection.SetWriteDeadline(time.Now().Add(patience))
		if _, err := x.W.Write(part); err != nil {
			break // the caller has gone
		}
	}
	_ = connection.SetWriteDeadline(time.Time{})
	return nil
}

// Reply sends a value as JSON.
func Reply[T any](x *Exchange, status int, value T) error {
	encoded, err := plainjson.Marshal(value)
	if err != nil {
		return err
	}
	return x.Write(status, "application/json", append(encoded, '\n'))
}

// Refusal puts any error in the API's terms. The cause of one that is not the caller's is for the log alone.
func Refusal(err error) *agent.Error {
	if refusal, refused := errors.AsType[*agent.Error](err); refused {
		return refusal
	}
	if invalid, ok := errors.AsType[*serviceerror.InvalidArgument](err); ok {
		return agent.Errorf(agent.CodeInvalidRequest, "Temporal refuses it: %s", text.Line(invalid.Message, 300))
	}
	return agent.Errorf(agent.CodeUnavailable, "Temporal, the store or a worker did not answer, so the request may or may not have taken effect; the worker's log has the cause")
}

// Status returns the one that fits an error.
func Status(err error) int {
	if _, over := errors.AsType[tooLarge](err); over {
		return http.StatusRequestEntityTooLarge
	}
	if errors.Is(err, access.ErrNoToken) {
		return http.StatusUnauthorized
	}
	switch Refusal(err).Code {
	case agent.CodeInvalidRequest, agent.CodeMalformed:
		return http.StatusBadRequest
	case agent.CodeUnauthorized:
		return http.StatusForbidden
	case agent.CodeNotFound:
		return http.StatusNotFound
	case agent.CodeLimited:
		return http.StatusTooManyRequests
	case agent.CodeUnavailable:
		return http.StatusServiceUnavailable
	case agent.CodeInternal, agent.CodeSessionCorrupt:
		return http.StatusInternalServerError
	}
	return http.StatusConflict
}
