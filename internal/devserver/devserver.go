// Package devserver runs a Temporal server and its Web UI inside this process, on SQLite files
// in the data directory. It alone imports the server, and the build tag slim leaves that out.
//
// Linking the server takes long, so whatever can do without it lives in package instance.
package devserver

import (
	"cmp"
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/reckon/reckon/internal/devserver/instance"
)

// Options configures a server.
type Options struct {
	DataDir string
	Ports   instance.Ports
	// Background is published as [instance.Info.Background].
	Background bool
	// Logger gets the server's errors, and at debug level all that it says. Nil means none.
	Logger *zap.Logger
}

// Server is a running server.
type Server struct {
	instance.Info
	owner *instance.Owner
	stop  func() error
}

// Start returns once the server and its UI answer, and other processes can find them. If the data
// directory has a server already, the error is an [*instance.RunningError].
func Start(ctx context.Context, opts Options) (*Server, error) {
	if err := Available(); err != nil {
		return nil, err
	}
	owner, err := instance.Own(ctx, opts.DataDir)
	if err != nil {
		return nil, err
	}
	s := &Server{owner: owner}
	if s.Info, err = owner.Choose(opts.Ports, internalPorts); err == nil {
		s.stop, err = serve(ctx, instance.Dir(opts.DataDir), s.Info, cmp.Or(opts.Logger, zap.NewNop()))
	}
	if err != nil {
		owner.Close()
		return nil, err
	}
	s.Background = opts.Background
	if err := owner.Publish(s.Info); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Wait returns nil when the server should be closed: ctx is done, [instance.Stop] was called, or
// nobody has held a lease for idle. An idle of zero means never.
func (s *Server) Wait(ctx context.Context, idle time.Duration) error {
	return s.owner.Wait(ctx, idle)
}

// Close stops the server and gives the data directory up. The process should exit soon after,
// since Temporal keeps its database connection open.
func (s *Server) Close() error {
	defer s.owner.Close()
	s.owner.Withdraw()
	return s.stop()
}
