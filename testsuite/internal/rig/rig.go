// Package rig is the kit for reckon's own end-to-end tests: the real binary, a real server, and
// workers that are real processes. No test binary links the server.
//
// A package's TestMain calls [Main].
package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/gofrs/flock"
	temporalworker "go.temporal.io/sdk/worker"

	"github.com/reckon/reckon/worker"
)

// Main runs a package's tests, with a server that they share. In a process that [Fleet.Embedded]
// started it serves as a worker instead, with the options that embed adds; embed may be nil.
func Main(m *testing.M, embed func(*worker.Options)) {
	temporalworker.SetBinaryChecksum("test")
	if config := os.Getenv(embeddedConfig); config != "" {
		os.Exit(serveEmbedded(config, embed))
	}
	// What the developer has configured for real work must not reach a test.
	for _, name := range []string{"OPENAI_API_KEY", "OPENAI_BASE_URL", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL",
		"RECKON_MODEL", "RECKON_CONFIG", "RECKON_STORE", "RECKON_DATA_DIR", "RECKON_URL", "RECKON_TOKEN",
		"TEMPORAL_ADDRESS", "E2B_API_KEY", "E2B_API_URL"} {
		_ = os.Unsetenv(name)
	}
	status := m.Run()
	shared.stop()
	os.Exit(status)
}

// Repository returns the root of the checkout.
func Repository() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..")
}

var (
	fullBinary = sync.OnceValues(func() (string, error) { return build("reckon", "") })
	slimBinary = sync.OnceValues(func() (string, error) { return build("reckon-crashpoints", "slim,crashpoints") })
)

// Binary returns the reckon command as it is released.
func Binary(t testing.TB) string { return must(t, fullBinary) }

// SlimBinary returns the reckon command without the server, and with crash points.
func SlimBinary(t testing.TB) string { return must(t, slimBinary) }

func must[T any](t testing.TB, get func() (T, error)) T {
	t.Helper()
	got, err := get()
	if err != nil {
		t.Fatal(err)
	}
	return got
}

// build keeps its output in the checkout, so that packages share it and go build skips the link
// when nothing has changed. `make` builds first and sets $RECKON_TEST_BUILT, which saves that look too.
func build(name, tags string) (string, error) {
	path := filepath.Join(Repository(), "bin", "test", name)
	if os.Getenv("RECKON_TEST_BUILT") != "" {
		return path, nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", err
	}
	building := flock.New(path + ".lock")
	if err := building.Lock(); err != nil {
		return "", err
	}
	defer building.Close()
	command := exec.Command("go", "build", "-tags", tags, "-ldflags", "-w", "-o", path, "./cmd/reckon")
	command.Dir = Repository()
	if output, err := command.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build %s: %w\n%s", name, err, output)
	}
	return path, nil
}

// Long leaves a test out of `make test`, which has three minutes. `make test-long` runs it.
func Long(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("a long test; make test-long runs it")
	}
}
