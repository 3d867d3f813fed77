//go:build crashpoints

package crashpoint

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"
)

// Built reports whether this binary has crash points.
const Built = true

// At freezes the process if the directory $RECKON_CRASHPOINTS holds a file of this name. It
// takes the file away, so that it fires once, and writes the process id to name.hit. The test
// then kills the process or wakes it.
func At(name string) {
	dir := os.Getenv("RECKON_CRASHPOINTS")
	if dir == "" || os.Remove(filepath.Join(dir, name)) != nil {
		return
	}
	_ = os.WriteFile(filepath.Join(dir, name+".hit"), []byte(strconv.Itoa(os.Getpid())), 0o600)
	_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
	// The signal may go to another thread, and this one must not run on before it lands.
	time.Sleep(200 * time.Millisecond)
}

// Gate is a simulation's say in what happens at a moment. It may block.
type Gate func(name string) error

type gateKey struct{}

// WithGate makes all the work under ctx pass through a gate.
func WithGate(ctx context.Context, gate Gate) context.Context {
	return context.WithValue(ctx, gateKey{}, gate)
}

// Pass asks the gate of ctx, if it has one.
func Pass(ctx context.Context, name string) error {
	if gate, ok := ctx.Value(gateKey{}).(Gate); ok {
		return gate(name)
	}
	return nil
}

// Mutated reports whether $RECKON_MUTATION names this guard.
func Mutated(guard string) bool { return os.Getenv("RECKON_MUTATION") == guard }
