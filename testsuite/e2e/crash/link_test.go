package crash

import (
	"io"
	"net"
	"sync"

	"github.com/reckon/reckon/testsuite/internal/rig"
)

// freezable starts a worker whose connections to Temporal can be cut. Temporal goes on handing
// tasks to a frozen worker's open polls for a minute, and each of them has to time out; cutting
// spares the tests that wait. The worker connects again when it wakes.
func (w *world) freezable() (_ rig.Worker, cut func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	w.check(err)
	server := w.Server
	var open sync.Map
	cut = func() {
		for conn := range open.Range {
			_ = conn.(net.Conn).Close()
		}
	}
	w.t.Cleanup(func() {
		_ = listener.Close()
		cut()
	})
	relay := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", server.Address)
			if err != nil {
				_ = near.Close()
				continue
			}
			open.Store(far, nil)
			go relay(near, far)
			go relay(far, near)
		}
	}()
	w.Server = &rig.Server{Address: listener.Addr().String()}
	defer func() { w.Server = server }()
	return w.Embedded(), cut
}
