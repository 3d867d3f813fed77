package instance

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"
	"time"
)

// Ports says where a server should listen.
type Ports struct {
	// Port is for Temporal clients, and UIPort for the Web UI. Zero means any free port.
	Port, UIPort int
	// OrFree takes a free port in place of one that is taken. It also puts first the ports of
	// a server that was killed, so that its clients reconnect.
	OrFree bool
}

// Choose finds the ports that want asks for, and that many more for internal use, which come
// last in the result's Ports. Temporal exits the process on a taken port, so they are tried here.
func (o *Owner) Choose(want Ports, internal int) (Info, error) {
	if want.Port != 0 && want.Port == want.UIPort {
		return Info{}, fmt.Errorf("the server and its Web UI cannot share port %d", want.Port)
	}
	var killed Info
	if record, err := os.ReadFile(path(o.dataDir, recordFile)); err == nil && want.OrFree {
		_ = json.Unmarshal(record, &killed) // only a hint
	}
	ports := append([]int{want.Port, want.UIPort}, make([]int, internal)...)
	copy(ports, killed.Ports) // the internal ones too, since workers have closed them to commands
	for i, port := range ports {
		listener, err := net.Listen("tcp", address(port))
		if errors.Is(err, syscall.EADDRINUSE) {
			if !want.OrFree {
				return Info{}, fmt.Errorf("port %d is taken by another program; stop that, or choose another with --port or --ui-port", port)
			}
			listener, err = net.Listen("tcp", address(0))
		}
		if err != nil {
			return Info{}, fmt.Errorf("use port %d: %w", port, err)
		}
		defer listener.Close() // held to the end, so that no port is chosen twice
		Reserve(listener)
		ports[i] = listener.Addr().(*net.TCPAddr).Port
	}
	return Info{PID: os.Getpid(), Port: ports[0], UIPort: ports[1], Ports: ports}, nil
}

// Reserve keeps the system from handing out the listener's port for about a minute after it is closed,
// by leaving a connection there in TIME_WAIT. A server can still ask for the port by number.
// If Reserve fails, the port is merely free.
func Reserve(listener net.Listener) {
	dialed, err := net.DialTimeout("tcp", listener.Addr().String(), time.Second)
	if err != nil {
		return
	}
	defer dialed.Close()
	if accepted, err := listener.Accept(); err == nil {
		accepted.Close() // the end that closes first is the one that waits
	}
}
