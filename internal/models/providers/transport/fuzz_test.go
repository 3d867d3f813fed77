package transport

import (
	"bytes"
	"io"
	"net/http"
	"testing"
	"testing/iotest"
)

func FuzzEvents(f *testing.F) {
	f.Add([]byte("event: a\ndata: {\"a\":\ndata: 1}\n\n: ping\ndata: [DONE]\n"))
	f.Add([]byte("\uFEFF{\"error\":{\"message\":\"no\"}}"))
	f.Fuzz(func(t *testing.T, body []byte) {
		read := func(source io.Reader) (string, bool) {
			events := &Events{Frame: func(out *bytes.Buffer, _ string, data []byte) { out.Write(data) }}
			events.Attach(&http.Response{Body: io.NopCloser(source)})
			framed, _ := io.ReadAll(events)
			return string(framed), events.Err() == nil
		}
		whole, wholeOK := read(bytes.NewReader(body))
		pieces, piecesOK := read(iotest.OneByteReader(bytes.NewReader(body)))
		if whole != pieces || wholeOK != piecesOK || len(whole) > len(body) {
			t.Fatalf("%q gives %q at once, and %q in pieces", body, whole, pieces)
		}
	})
}
