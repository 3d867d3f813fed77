package mcp

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.uber.org/zap"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/tools"
)

const (
	maxConnections = 128
	maxIdle        = 30 * time.Minute
)

var errClosed = errors.New("the worker is shutting down")

// ErrNoCredentials marks the failure of a server for which the credentials function has refused a secret.
var ErrNoCredentials = errors.New("no credentials")

// Pool connects to servers when they are first needed, and keeps the connections for reuse.
// Tenants share none, and one that carries a secret serves a single scope.
type Pool struct {
	servers map[string]Server
	secret  func(ctx context.Context, scope agent.Scope, server string) (string, error)
	log     *zap.Logger
	// bearers are those of the servers that have OAuth.
	bearers map[string]*bearer
	// sessions has the time at which the newest connection that gave each user a result was opened.
	sessions *lru.Cache[user, time.Time]

	ctx     context.Context
	stop    context.CancelCauseFunc
	running sync.WaitGroup

	mu          sync.Mutex
	connections map[identity]*connection
	// alive has every connection of which something is left, also those that get no new calls.
	alive map[*connection]bool
	held  map[string]*exchange
	// stalled marks the servers whose latest start or listing ran past its startup_timeout.
	stalled map[string]bool
}

// identity is what two uses must have in common to share a connection.
type identity struct {
	server string
	scope  agent.Scope
	secret string
}

// NewPool checks the servers' settings, and starts nothing. If secret is not nil it is asked at
// each use of a server, and may refuse.
func NewPool(servers map[string]Server, secret func(ctx context.Context, scope agent.Scope, server string) (string, error), log *zap.Logger) (*Pool, error) {
	sessions, err := lru.New[user, time.Time](maxUsers)
	if err != nil {
		return nil, err
	}
	p := &Pool{
		servers:     map[string]Server{},
		secret:      secret,
		log:         log,
		bearers:     map[string]*bearer{},
		sessions:    sessions,
		connections: map[identity]*connection{},
		alive:       map[*connection]bool{},
		held:        map[string]*exchange{},
		stalled:     map[string]bool{},
	}
	owners := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		if servers[name].Disabled {
			continue
		}
		if err := servers[name].check(); err != nil {
			return nil, fmt.Errorf("mcpServers.%s: %w", name, err)
		}
		if other, taken := owners[prefixOf(name)]; taken {
			return nil, fmt.Errorf("mcpServers: %q and %q would give their tools the same names; rename one", other, name)
		}
		owners[prefixOf(name)] = name
		p.servers[name] = servers[name]
	}
	p.ctx, p.stop = context.WithCancelCause(context.Background())
	return p, nil
}

// UseOAuth names the directory in which [Login] stores sign-ins, and a function that is told each
// access token, to keep it out of results. It must precede any use of a server that has OAuth.
func (p *Pool) UseOAuth(dir string, redact func(secret string)) {
	for name, server := range p.servers {
		switch {
		case server.OAuth == nil:
		case server.OAuth.needsPerson():
			p.bearers[name] = &bearer{grant: storedGrant{name: name, server: server, dir: dir}, redact: redact}
		default:
			p.bearers[name] = &bearer{grant: &clientGrant{server: server}, redact: redact}
		}
	}
}

// Tool finds a tool by the name that a model uses, and reports whether its server is one of this
// pool's. It makes no request of a connected server that has listed the tool. A tool that the server
// no longer lists has no class, and refuses each call.
func (p *Pool) Tool(ctx context.Context, scope agent.Scope, name string) (tools.Tool, bool, error) {
	lacksTool := func(c *connection) bool {
		_, listed := (*c.catalog.Load())[name]
		return !listed
	}
	for server := range p.servers {
		if !strings.HasPrefix(name, prefixOf(server)) {
			continue
		}
		c, err := p.connectChecked(ctx, scope, server, lacksTool)
		if err != nil {
			return tools.Tool{}, false, err
		}
		if offer, ok := (*c.catalog.Load())[name]; ok {
			return p.tool(scope, server, offer), true, nil
		}
		refuse := func(context.Context, tools.Call) (tools.Action, error) {
			return tools.Action{}, withdrawn(server, name)
		}
		return tools.Tool{Prepare: refuse}, true, nil
	}
	return tools.Tool{}, false, nil
}

// Close ends every call and connection, and waits for the servers' processes to be gone.
func (p *Pool) Close() {
	p.mu.Lock()
	p.stop(errClosed)
	p.mu.Unlock()
	p.running.Wait()
}

// connect returns a connection that has listed its tools.
func (p *Pool) connect(ctx context.Context, scope agent.Scope, server string) (*connection, error) {
	id, err := p.identify(ctx, scope, server)
	if err != nil {
		return nil, fmt.Errorf("MCP server %s: %w: %w", server, ErrNoCredentials, err)
	}
	c, err := p.findOrOpen(id)
	if err != nil {
		return nil, fmt.Errorf("MCP server %s: %w", server, err)
	}
	select {
	case <-c.ready:
		return c, c.err
	case <-ctx.Done():
		return nil, fmt.Errorf("MCP server %s: %w", server, ctx.Err())
	}
}

func (p *Pool) identify(ctx context.Context, scope agent.Scope, server string) (identity, error) {
	shared := identity{server: server, scope: agent.Scope{Tenant: scope.Tenant}}
	if p.secret == nil {
		return shared, nil
	}
	secret, err := p.secret(ctx, scope, server)
	if cfg := p.servers[server]; err != nil || secret == "" || (cfg.URL == "" && cfg.SecretEnv == "") {
		return shared, err
	}
	return identity{server, scope, secret}, nil
}

func (p *Pool) findOrOpen(id identity) (*connection, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx.Err() != nil {
		return nil, errClosed
	}
	if c := p.connections[id]; c != nil && c.touch() {
		return c, nil
	}
	if len(p.connections) >= maxConnections && !p.evict() {
		return nil, fmt.Errorf("all %d MCP connections of this worker are in use", maxConnections)
	}
	var tokens *bearer
	if id.secret == "" {
		tokens = p.bearers[id.server]
	}
	c := newConnection(p.ctx, id, p.servers[id.server], tokens, p.log)
	p.connections[id] = c
	p.alive[c] = true
	p.running.Go(func() {
		c.run(func(err error) { p.noteStall(id.server, err) })
		p.retire(c)
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.alive, c)
	})
	return c, nil
}

// evict closes the connection that has been idle for longest, if any is. The caller holds p.mu.
func (p *Pool) evict() bool {
	byAge := slices.SortedFunc(maps.Values(p.connections), func(a, b *connection) int { return a.lastUsed().Compare(b.lastUsed()) })
	for _, c := range byAge {
		if c.closeIfIdle() {
			delete(p.connections, c.id)
			return true
		}
	}
	return false
}

// retire gives a connection no new calls, and has it close when it can.
func (p *Pool) retire(c *connection) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.connections[c.id] == c {
		delete(p.connections, c.id)
	}
	c.retire()
}
