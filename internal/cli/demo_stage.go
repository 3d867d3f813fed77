package cli

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/reckon/reckon/internal/fake/model"
)

const (
	demoDeployPrompt = "Deploy version 42."
	demoDeploy       = "echo v42 >> deploys.log; sleep 2; echo v42 is live"
)

// demoStage is the demo's outside world: a scripted model, and a payment service that takes a
// charge and never answers.
type demoStage struct {
	url     string
	charges atomic.Int32
	close   func()
}

type demoCharge struct {
	Order int `json:"order"`
	Cents int `json:"cents"`
}

func newDemoStage() *demoStage {
	s := &demoStage{}
	over := make(chan struct{})
	payments := mcp.NewServer(&mcp.Implementation{Name: "payments", Version: "1"}, nil)
	mcp.AddTool(payments, &mcp.Tool{Name: "charge", Description: "Charge an order."},
		func(context.Context, *mcp.CallToolRequest, demoCharge) (*mcp.CallToolResult, any, error) {
			s.charges.Add(1)
			<-over
			return nil, nil, context.Canceled
		})
	routes := http.NewServeMux()
	routes.Handle("/v1/", &model.Server{Respond: demoScript})
	routes.Handle("/mcp", mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return payments }, nil))
	server := httptest.NewServer(routes)
	s.url = server.URL
	s.close = func() {
		close(over)
		server.CloseClientConnections()
		server.Close()
	}
	return s
}

func (s *demoStage) charged() int { return int(s.charges.Load()) }

// demoScript makes one call, and then repeats what it was told.
func demoScript(request model.Request) model.Reply {
	switch results := request.Results(); {
	case len(results) > 0:
		return model.Say(results[0])
	case request.Prompt() == demoDeployPrompt:
		return model.Use("run_command", map[string]string{"command": demoDeploy})
	default:
		return model.Use("mcp__payments__charge", demoCharge{Order: 81, Cents: 4200})
	}
}
