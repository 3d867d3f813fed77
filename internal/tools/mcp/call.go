package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/proof"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/policy"
)

// remoteTool is a server's tool as the runs of one scope use it.
type remoteTool struct {
	pool   *Pool
	scope  agent.Scope
	server string
	listed offer
}

func (p *Pool) tool(scope agent.Scope, server string, listed offer) tools.Tool {
	t := remoteTool{pool: p, scope: scope, server: server, listed: listed}
	if listed.forResources {
		return t.resourceTool()
	}
	tool := tools.Tool{Spec: listed.Spec, Prepare: t.prepare}
	if listed.probe != nil {
		tool.Probe = t.probe
	}
	return tool
}

func (t remoteTool) prepare(ctx context.Context, call tools.Call) (tools.Action, error) {
	if call.Reply == nil {
		return t.prepareSend(ctx, call, interview{})
	}
	var talk interview
	if err := json.Unmarshal(call.Reply.State, &talk); err != nil || len(talk.Open) == 0 {
		return tools.Action{}, errors.New("the answer is to no question of this tool")
	}
	if fault := talk.record(call.Reply.Answer); fault != nil || len(talk.Open) > 0 {
		return tools.Action{Do: func(context.Context) (tools.Result, error) {
			return tools.Result{Harmless: proof.NothingHappened(proof.ReadsOnly), Question: talk.next(t.server, fault)}, nil
		}}, nil
	}
	prepare := t.prepareSend
	if talk.Held != "" {
		prepare = t.prepareResume
	}
	action, err := prepare(ctx, call, talk)
	if err != nil {
		return tools.Action{}, undelivered(call, err)
	}
	return action, nil
}

// prepareSend readies a call, or its repeat with the answers that the server ended it to ask for.
func (t remoteTool) prepareSend(ctx context.Context, call tools.Call, talk interview) (tools.Action, error) {
	sent := talk.Intent
	arguments := call.Arguments
	if key := t.listed.key; key != nil {
		sent.Key = cmp.Or(sent.Key, key.valueFor(call.Key))
		var err error
		arguments, err = key.fill(arguments, sent.Key)
		if err != nil {
			return tools.Action{}, err
		}
	}
	if call.Reply == nil {
		sent.Unseen = t.unseen(ctx, call.Arguments, sent.Key)
	}
	c, err := t.connect(ctx)
	if err != nil {
		return tools.Action{}, err
	}
	params := &sdk.CallToolParams{Name: t.listed.original, RequestState: talk.RequestState, InputResponses: talk.responses()}
	if len(arguments) > 0 {
		params.Arguments = arguments
	}
	return tools.Action{Intent: encode(sent), Do: func(ctx context.Context) (tools.Result, error) {
		if ctx.Err() != nil {
			return tools.Result{}, undelivered(call, ctx.Err())
		}
		defer c.pin()()
		x, err := c.send(params, sent)
		if err != nil {
			return tools.Result{}, undelivered(call, c.failure(err))
		}
		return t.pool.await(ctx, call, x)
	}}, nil
}

// connect returns a connection whose session is alive, and which still has the tool. An error in
// reply to the call itself would not prove that nothing happened, so this is found out before.
func (t remoteTool) connect(ctx context.Context) (*connection, error) {
	c, err := t.pool.connectChecked(ctx, t.scope, t.server, func(c *connection) bool {
		return t.listed.Class != agent.ClassRead || c.hasSession()
	})
	if err != nil {
		return nil, err
	}
	now, listed := (*c.catalog.Load())[t.listed.Name]
	if !listed || now.forResources {
		return nil, withdrawn(t.server, t.listed.Name)
	}
	if policy.Riskier(now.Class, t.listed.Class) {
		return nil, fmt.Errorf("%s is now of class %s, and was %s, so it is refused", now.Name, now.Class, t.listed.Class)
	}
	if t.listed.key != nil || t.listed.Class == agent.ClassIdempotent {
		if err := t.pool.endRivals(ctx, c, t.listed.original); err != nil {
			return nil, err
		}
	}
	if c.bearer != nil {
		if _, err := c.bearer.tokenForCall(ctx); err != nil {
			return nil, c.failure(err)
		}
	}
	return c, nil
}

func withdrawn(server, tool string) error {
	return fmt.Errorf("MCP server %s no longer has the tool %s", server, tool)
}

// prepareResume readies the answer to a call that its server has kept open.
func (t remoteTool) prepareResume(ctx context.Context, call tools.Call, talk interview) (tools.Action, error) {
	if _, err := t.pool.identify(ctx, t.scope, t.server); err != nil {
		return tools.Action{}, fmt.Errorf("MCP server %s: %w: %w", t.server, ErrNoCredentials, err)
	}
	return tools.Action{Intent: encode(talk.Intent), Do: func(ctx context.Context) (tools.Result, error) {
		return t.pool.resume(ctx, call, talk)
	}}, nil
}

// undelivered is the error for a request that provably reached no tool. If that request carried
// an answer, the tool has run as far as its question, and may have acted on the way.
func undelivered(call tools.Call, cause error) error {
	if call.Reply == nil {
		return fmt.Errorf("%w: %w", agent.ErrRejected, cause)
	}
	return fmt.Errorf("%w: the tool had begun and asked for input, and the answer could not be delivered: %w", agent.ErrFailed, cause)
}

// await waits until a call ends or its server asks something.
func (p *Pool) await(ctx context.Context, call tools.Call, x *exchange) (tools.Result, error) {
	for {
		select {
		case <-x.done:
		case asked := <-x.asks:
			return tools.Result{Question: p.hold(x, asked).next(x.conn.id.server, nil)}, nil
		case <-ctx.Done():
			x.abandon()
			return tools.Result{}, x.unanswered(ctx.Err())
		}
		if x.err != nil || !asksToContinue(x.result) {
			return p.conclude(ctx, call, x)
		}
		next, err := x.continueCall(ctx)
		if err != nil {
			return tools.Result{}, err
		}
		x = next
	}
}

// conclude reads an exchange that is done.
func (p *Pool) conclude(ctx context.Context, call tools.Call, x *exchange) (tools.Result, error) {
	switch {
	case x.err != nil:
		return tools.Result{}, p.classify(call, x)
	case x.result.NeedsInput():
		return x.conn.askFor(x.result, x.intent)
	case hasOnlyState(x.result):
		return tools.Result{}, fmt.Errorf("MCP server %s replied with a requestState, and neither a result nor a request to go on", x.conn.id.server)
	}
	result := render(ctx, call, x.result)
	result.Text = x.conn.redact(result.Text)
	if p.changedSession(call.RunID, x.conn) {
		result.Text = newSessionNote + result.Text
	}
	return result, nil
}

// classify says what a call's error proves. No JSON-RPC code proves anything: the official SDKs
// pass on whichever a tool raises, and send -32602 for a result of the tool's that they cannot
// validate. The client's SDK also makes up such errors for faults of the network.
func (p *Pool) classify(call tools.Call, x *exchange) error {
	p.retireIfBroken(x)
	failure := x.conn.failure(x.err)
	switch {
	case !x.wasRefused():
		return failure
	case x.pause > 0:
		return notContinued(failure)
	}
	return undelivered(call, failure)
}
