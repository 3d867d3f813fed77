package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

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
	result := render(ctx, call, x.result)
	result.Text = x.conn.redact(result.Text)
	return result, nil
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
