package catalog_test

import (
	"context"
	"os"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/reckon/reckon/internal/core/coretest"
)

// secret is in the environment of every worker here, under the name secretEnv.
const (
	secretEnv = "RECKON_TEST_SECRET"
	secret    = "sk-test-0123456789abcdef"
)

func TestMain(m *testing.M) {
	if ledger := os.Getenv(ledgerEnv); ledger != "" {
		_ = toolServer(ledger).Run(context.Background(), &sdk.StdioTransport{}) // it ends when its client does
		return
	}
	if err := os.Setenv(secretEnv, secret); err != nil {
		panic(err)
	}
	coretest.Main(m)
}
