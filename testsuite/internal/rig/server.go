package rig

import (
	"net"
	"os"
	"os/exec"
	"sync"
	"testing"
)

// Server is an embedded Temporal server, run by the real binary.
type Server struct {
	*Process
	Address, UI string
	dataDir     string
}

// serverBinary is the binary under test, unless $RECKON_TEST_SERVER names one to save the link.
func serverBinary() (string, error) {
	if path := os.Getenv("RECKON_TEST_SERVER"); path != "" {
		return path, nil
	}
	return fullBinary()
}

func (s *Server) start(port string) error {
	binary, err := serverBinary()
	if err != nil {
		return err
	}
	command := exec.Command(binary, "dev", "--no-worker", "--data-dir", s.dataDir, "--port", port, "--ui-port", "0")
	if s.Process, err = spawn(command); err != nil {
		return err
	}
	ready, err := s.await(`ready.*address=(\S+).*ui=(\S+)\s`)
	if err != nil {
		s.Kill()
		return err
	}
	s.Address, s.UI = ready[1], ready[2]
	return nil
}

// NewServer starts a server of the test's own, for a test that kills it.
func NewServer(t testing.TB) *Server {
	t.Helper()
	s := &Server{dataDir: t.TempDir()}
	if err := s.start("0"); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Kill() })
	return s
}

// Restart starts a killed server again, with its data and on its port.
func (s *Server) Restart(t testing.TB) {
	t.Helper()
	_, port, _ := net.SplitHostPort(s.Address)
	if err := s.start(port); err != nil {
		t.Fatal(err)
	}
}

// BackUp copies a killed server's data. The function that it returns puts the copy back.
func (s *Server) BackUp(t testing.TB) (restore func()) {
	t.Helper()
	backup := t.TempDir()
	if err := os.CopyFS(backup, os.DirFS(s.dataDir)); err != nil {
		t.Fatal(err)
	}
	return func() { s.dataDir = backup }
}

var shared sharedServer

type sharedServer struct {
	Server
	once sync.Once
	err  error
}

// Shared returns the server that a package's tests share, each on a task queue of its own.
func Shared(t testing.TB) *Server {
	t.Helper()
	shared.once.Do(func() {
		if shared.dataDir, shared.err = os.MkdirTemp("", "reckon-server-"); shared.err == nil {
			shared.err = shared.start("0")
		}
	})
	if shared.err != nil {
		t.Fatal(shared.err)
	}
	return &shared.Server
}

func (s *sharedServer) stop() {
	if s.Process != nil {
		s.Kill()
	}
	_ = os.RemoveAll(s.dataDir)
}
