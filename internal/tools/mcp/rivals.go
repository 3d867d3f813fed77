package mcp

import (
	"context"
	"fmt"
	"maps"
	"slices"
)

// endRivals goes before a call of the tool is repeated or probed for on c. It ends the server's other
// processes that may still be at such a call, and waits for their exit: a server may check a key, act
// and then record the key, which is safe only within one process.
func (p *Pool) endRivals(ctx context.Context, c *connection, tool string) error {
	if c.process == nil {
		return nil
	}
	p.mu.Lock()
	alive := slices.Collect(maps.Keys(p.alive))
	p.mu.Unlock()
	for _, other := range alive {
		isSibling := other != c && other.id.server == c.id.server && other.id.scope == c.id.scope
		if !isSibling || !other.hasGivenUp(tool) {
			continue
		}
		other.abandoned.Store(false) // nothing spares it now but the calls that are still waited for
		p.retire(other)
		select {
		case <-other.process.exited:
		case <-ctx.Done():
			return fmt.Errorf("MCP server %s: an earlier process may still be at a call of %s: %w", c.id.server, tool, ctx.Err())
		}
	}
	return nil
}
