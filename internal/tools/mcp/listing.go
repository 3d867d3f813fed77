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

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/tools"
)

// stalledPatience is how long a run waits for a server that it can do without, if that server has
// used up its startup_timeout and not answered since. A server that is busy has as long for a listing.
const stalledPatience = 2 * time.Second

// Need is what a run asks of the servers. Its zero value takes whatever tools they have.
type Need struct {
	// Named are tools, of any kind, that the run cannot do without.
	Named []string
	// Only means that it can have no others.
	Only bool
}

func (n Need) names(server string) bool {
	return slices.ContainsFunc(n.Named, func(tool string) bool { return strings.HasPrefix(tool, prefixOf(server)) })
}

// Listing is what the servers have for a run.
type Listing struct {
	// Tools are sorted by name.
	Tools []tools.Tool
	// Missing says why, for each server that failed and that the run can do without.
	Missing []error
	// Vital says the same for those that it cannot do without.
	Vital []error
}

// List asks the servers for their tools. The error names those that failed and are required or
// needed; the listing still has the tools of the rest.
func (p *Pool) List(ctx context.Context, scope agent.Scope, need Need) (Listing, error) {
	servers := slices.Sorted(maps.Keys(p.servers))
	servers = slices.DeleteFunc(servers, func(server string) bool { return need.Only && !need.names(server) })
	isVital := func(server string) bool { return p.servers[server].Required || need.names(server) }

	lists := make([][]tools.Tool, len(servers))
	errs := make([]error, len(servers))
	var asking sync.WaitGroup
	for i, server := range servers {
		ask := p.toolsUnlessStalled
		if isVital(server) {
			ask = p.toolsOf
		}
		asking.Go(func() { lists[i], errs[i] = ask(ctx, scope, server) })
	}
	asking.Wait()

	listing := Listing{Tools: slices.Concat(lists...)}
	slices.SortFunc(listing.Tools, func(a, b tools.Tool) int { return strings.Compare(a.Name, b.Name) })
	for i, err := range errs {
		switch {
		case err == nil:
		case isVital(servers[i]):
			listing.Vital = append(listing.Vital, err)
		default:
			listing.Missing = append(listing.Missing, err)
		}
	}
	if ctx.Err() != nil {
		return listing, errors.Join(errs...)
	}
	return listing, errors.Join(listing.Vital...)
}

// noteStall records how a server's latest start or listing ended.
func (p *Pool) noteStall(server string, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stalled[server] = errors.Is(err, errTooSlow)
}

// toolsUnlessStalled keeps a server that hangs from holding up every run. Its connection goes on
// opening, so a later run finds it if it is back.
func (p *Pool) toolsUnlessStalled(ctx context.Context, scope agent.Scope, server string) ([]tools.Tool, error) {
	p.mu.Lock()
	stalled := p.stalled[server]
	p.mu.Unlock()
	if !stalled {
		return p.toolsOf(ctx, scope, server)
	}
	ctx, cancel := context.WithTimeout(ctx, stalledPatience)
	defer cancel()
	listed, err := p.toolsOf(ctx, scope, server)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("MCP server %s: it has not answered since it ran past its startup_timeout", server)
	}
	return listed, err
}

func (p *Pool) toolsOf(ctx context.Context, scope agent.Scope, server string) ([]tools.Tool, error) {
	c, err := p.connectChecked(ctx, scope, server, alwaysRelist)
	if err != nil {
		return nil, err
	}
	var all []tools.Tool
	for _, offer := range *c.catalog.Load() {
		all = append(all, p.tool(scope, server, offer))
	}
	return all, nil
}
