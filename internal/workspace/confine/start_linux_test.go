//go:build amd64 || arm64

package confine

import (
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"
)

// Package job tests the rest, on whatever this host allows.
func TestHostWithoutNamespacesOrSocketRulesStillHasNoNetwork(t *testing.T) {
	if reason := Unsupported(); reason != "" {
		t.Skip(reason)
	}
	actual := kernelABI
	kernelABI = func() int { return abiSignals }
	t.Cleanup(func() { kernelABI = actual })
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()

	for _, protocol := range []string{"tcp", "udp"} {
		reader, writer, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		script := fmt.Sprintf("exec 3<>/dev/%s/127.0.0.1/%d", protocol, listener.Addr().(*net.TCPAddr).Port)
		policy := Policy{Root: t.TempDir(), Read: []string{"/"}, Isolation: NoSockets}
		process, err := Start(policy, Program{Args: []string{"/bin/bash", "-c", script}}, writer)
		if err != nil {
			t.Fatal(err)
		}
		_ = writer.Close()
		output, _ := io.ReadAll(reader)
		if state, err := process.Wait(); err != nil || state.Success() || !strings.Contains(string(output), "socket: Permission denied") {
			t.Errorf("%s: %v, %v, %s", protocol, state, err, output)
		}
	}
}
