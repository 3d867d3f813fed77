//go:build live

package live_test

import (
	"net/http"
	"os"
	"strconv"
	"testing"

	"github.com/reckon/reckon/testsuite/internal/rig"
)

const (
	modelName     = "smollm2"
	contextWindow = 8192
)

// startLlama starts llama.cpp's server on loopback, and returns its URL once the model is loaded.
// The server is killed when the test ends.
func startLlama(t *testing.T) string {
	t.Helper()
	program := os.Getenv("RECKON_TEST_LLAMA_SERVER")
	weights := os.Getenv("RECKON_TEST_GGUF")
	if program == "" || weights == "" {
		t.Skip("make test-live installs a model, and sets RECKON_TEST_LLAMA_SERVER and RECKON_TEST_GGUF")
	}

	server := rig.Spawn(t, nil, program,
		"--host", "127.0.0.1",
		"--port", "0",
		"--model", weights,
		"--alias", modelName,
		"--ctx-size", strconv.Itoa(contextWindow),
		"--jinja",
		"--chat-template-file", "testdata/chatml.jinja",
		// One slot, so that each request finds the one before it in the cache.
		"--parallel", "1",
		// Flags make the replies repeatable on every API alike.
		"--temp", "0",
		"--seed", "1",
	)
	url := server.Await(t, `listening on (http://127\.0\.0\.1:\d+)\s`)[1]
	rig.Eventually(t, "llama-server is healthy", func() bool { return isHealthy(url) })
	return url
}

func isHealthy(url string) bool {
	response, err := http.Get(url + "/health")
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}
