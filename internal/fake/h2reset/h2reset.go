// Package h2reset is an HTTP/2 server that reads its first request in full and then resets the
// stream with PROTOCOL_ERROR, as a proxy does whose backend has answered badly. net/http takes
// that as leave to send the request again.
package h2reset

import (
	"io"
	"net"
	"net/http"
	"sync/atomic"

	"golang.org/x/net/http2"
)

// Server speaks HTTP/2 without TLS. It answers every request but the first with status 200.
type Server struct {
	URL      string
	listener net.Listener
	requests atomic.Int32
}

// Start listens on loopback.
func Start() (*Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &Server{URL: "http://" + listener.Addr().String(), listener: listener}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go s.serve(conn)
		}
	}()
	return s, nil
}

// Close stops listening.
func (s *Server) Close() { _ = s.listener.Close() }

// Requests counts the requests whose whole body has arrived.
func (s *Server) Requests() int { return int(s.requests.Load()) }

// Protocols returns what a transport needs to talk to the server.
func Protocols() *http.Protocols {
	protocols := new(http.Protocols)
	protocols.SetUnencryptedHTTP2(true)
	return protocols
}

func (s *Server) serve(conn net.Conn) {
	defer conn.Close()
	if _, err := io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface))); err != nil {
		return
	}
	const status200 = 0x88 // HPACK's static entry 8
	framer := http2.NewFramer(conn, conn)
	_ = framer.WriteSettings() // a failed write shows in the next read
	for {
		frame, err := framer.ReadFrame()
		if err != nil {
			return
		}
		data, ok := frame.(*http2.DataFrame)
		if !ok || !data.StreamEnded() {
			continue
		}
		if s.requests.Add(1) == 1 {
			_ = framer.WriteRSTStream(data.StreamID, http2.ErrCodeProtocol)
			continue
		}
		_ = framer.WriteHeaders(http2.HeadersFrameParam{StreamID: data.StreamID, BlockFragment: []byte{status200}, EndHeaders: true, EndStream: true})
	}
}
