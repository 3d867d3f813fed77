package transport

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
)

var errHeld = errors.New("the request was held back")

// A Tap sees the body of a request as it goes out, after all that an SDK does to it.
type Tap struct {
	// Hold keeps the request from being sent. The exchange then fails.
	Hold bool
	// Body is that of the last request.
	Body []byte
}

type tapKey struct{}

// WithTap returns a context whose requests pass through tap, one at a time.
func WithTap(ctx context.Context, tap *Tap) context.Context {
	return context.WithValue(ctx, tapKey{}, tap)
}

// passTap shows a request to its context's tap, if there is one, and leaves it with an unread body.
func passTap(request *http.Request) error {
	tap, tapped := request.Context().Value(tapKey{}).(*Tap)
	if !tapped {
		return nil
	}
	if request.Body != nil {
		body := bytes.NewBuffer(make([]byte, 0, max(request.ContentLength, 0)+bytes.MinRead))
		_, err := body.ReadFrom(request.Body)
		if err := errors.Join(err, request.Body.Close()); err != nil {
			return err
		}
		tap.Body = body.Bytes()
		request.Body = io.NopCloser(bytes.NewReader(tap.Body))
	}
	if tap.Hold {
		return errHeld
	}
	return nil
}
