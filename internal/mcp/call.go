package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/tools"
)

func (p *Pool) tool(scope agent.Scope, server string, listed offer) tools.Tool {
	return tools.Tool{Spec: listed.Spec, Prepare: func(ctx context.Context, call tools.Call) (tools.Action, error) {
		var talk interview
		if call.Reply != nil {
			if err := json.Unmarshal(call.Reply.State, &talk); err != nil || len(talk.Open) == 0 {
				return tools.Action{}, errors.New("the answer is to no question of this tool")
			}
			if fault := talk.record(call.Reply.Answer); fault != nil || len(talk.Open) > 0 {
				return tools.Action{Do: func(context.Context) (tools.Result, error) {
					return tools.Result{Harmless: true, Question: talk.next(server, fault)}, nil
				}}, nil
			}
		}
		if talk.Held != "" {
			if _, err := p.identify(ctx, scope, server); err != nil {
				return tools.Action{}, fmt.Errorf("MCP server %s: no credentials: %w", server, err)
			}
			return tools.Action{Do: func(ctx context.Context) (tools.Result, error) { return p.resume(ctx, call, talk) }}, nil
		}

		c, err := p.connect(ctx, scope, server)
		if err != nil {
			return tools.Action{}, err
		}
		params := &sdk.CallToolParams{Name: listed.original, RequestState: talk.RequestState, InputResponses: talk.responses()}
		if len(call.Arguments) > 0 {
			params.Arguments = call.Arguments
		}
		return tools.Action{Do: func(ctx context.Context) (tools.Result, error) {
			if ctx.Err() != nil {
				return tools.Result{}, fmt.Errorf("%w: %w", agent.ErrRejected, ctx.Err())
			}
			x, err := c.send(params)
			if err != nil {
				return tools.Result{}, fmt.Errorf("%w: %w", agent.ErrRejected, c.failure(err))
			}
			return p.await(ctx, call, x)
		}}, nil
	}}
}

// await waits until a call ends or its server asks something.
func (p *Pool) await(ctx context.Context, call tools.Call, x *exchange) (tools.Result, error) {
	select {
	case <-x.done:
	case asked := <-x.asks:
		return tools.Result{Question: p.hold(x, asked).next(x.conn.id.server, nil)}, nil
	case <-ctx.Done():
		x.cancel()
		return tools.Result{}, fmt.Errorf("MCP server %s gave no answer: %w", x.conn.id.server, ctx.Err())
	}
	switch {
	case x.err != nil:
		return tools.Result{}, p.classify(x)
	case x.result.NeedsInput():
		return x.conn.askFor(x.result)
	}
	return tools.Result{Text: x.conn.redact(render(ctx, call, x.result)), Failed: x.result.IsError}, nil
}

// classify says what a call's error proves. Most prove nothing: the SDK makes up JSON-RPC errors
// for faults of the network, and a server's internal error can come at any point of its work.
func (p *Pool) classify(x *exchange) error {
	failure := x.conn.failure(x.err)
	if x.delivery.Refused() {
		p.retire(x.conn)
		return fmt.Errorf("%w: %w", agent.ErrRejected, failure)
	}
	reply, ok := errors.AsType[*jsonrpc.Error](x.err)
	switch {
	case !ok:
		p.retire(x.conn)
		return failure
	case reply.Code != jsonrpc.CodeMethodNotFound && reply.Code != jsonrpc.CodeInvalidParams:
		return failure
	case x.asked.Load():
		return fmt.Errorf("%w: %w", agent.ErrFailed, failure)
	}
	return fmt.Errorf("%w: %w", agent.ErrRejected, failure)
}

func render(ctx context.Context, call tools.Call, result *sdk.CallToolResult) string {
	var parts []string
	hasText := false
	for _, content := range result.Content {
		switch content := content.(type) {
		case *sdk.TextContent:
			parts, hasText = append(parts, content.Text), true
		case *sdk.ImageContent:
			parts = append(parts, call.Attach(ctx, content.MIMEType, content.Data))
		case *sdk.AudioContent:
			parts = append(parts, call.Attach(ctx, content.MIMEType, content.Data))
		case *sdk.ResourceLink:
			parts = append(parts, strings.TrimSpace(fmt.Sprintf("[link to %s: %s] %s", content.Name, content.URI, content.Description)))
		case *sdk.EmbeddedResource:
			if r := content.Resource; r != nil && r.Blob != nil {
				parts = append(parts, call.Attach(ctx, strings.TrimSpace(r.URI+" "+r.MIMEType), r.Blob))
			} else if r != nil {
				parts = append(parts, fmt.Sprintf("[%s]\n%s", r.URI, r.Text))
			}
		}
	}
	// Servers are meant to repeat structured content as text, and the model needs it only once.
	if result.StructuredContent != nil && !hasText {
		encoded, _ := json.Marshal(result.StructuredContent) // it came from JSON
		parts = append(parts, string(encoded))
	}
	return strings.Join(parts, "\n")
}
