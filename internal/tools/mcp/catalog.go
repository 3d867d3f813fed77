package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"go.uber.org/zap"

	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
)

// Limits on one server's listing.
const (
	maxPages       = 200
	maxTools       = 2000
	maxListing     = 8 << 20
	maxDescription = 8 << 10
)

// catalog holds a server's tools by the names that a model uses.
type catalog map[string]offer

// offer is a tool as a server listed it.
type offer struct {
	tools.Spec
	// original is the server's own name for it.
	original string
	// wholeSchema is its schema with the key's argument.
	wholeSchema json.RawMessage
	// key and probe are nil unless the server's settings give them.
	key   *keyArgument
	probe *Probe
	// forResources marks a tool that the worker adds, to reach the server's resources.
	forResources bool
}

// list replaces the connection's catalog. The SDK's iterator would follow cursors for ever.
func (c *connection) list(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, c.server.startupTimeout())
	defer cancel()
	found := catalog{}
	size := 0
	cursor := ""
	if can := c.session.InitializeResult().Capabilities; can != nil && can.Tools == nil && (can.Resources != nil || can.Prompts != nil) {
		return c.adoptNoTools(ctx)
	}
	for range maxPages {
		page, err := c.session.ListTools(ctx, &sdk.ListToolsParams{Cursor: cursor})
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			return c.tooSlow()
		} else if err != nil {
			return fmt.Errorf("cannot list its tools: %w", err)
		}
		for _, tool := range page.Tools {
			next := c.offerOf(tool)
			if other, taken := found[next.Name]; taken && other.original != next.original {
				return fmt.Errorf("its tools %q and %q would both be named %s", other.original, next.original, next.Name)
			}
			found[next.Name] = next
			size += len(next.Description) + listedBytes(next.Schema)
			if size > maxListing || len(found) > maxTools {
				return fmt.Errorf("its list is over the limit of %d tools or %d MiB", maxTools, maxListing>>20)
			}
		}
		cursor = page.NextCursor
		if cursor == "" {
			return c.adopt(found)
		}
	}
	return fmt.Errorf("its list of tools did not end after %d pages", maxPages)
}

// adoptNoTools is list for a server that has none. It makes a request all the same, since callers
// take a listing as a sign that the session is alive.
func (c *connection) adoptNoTools(ctx context.Context) error {
	if c.hasSession() && c.catalog.Load() != nil {
		if err := c.session.Ping(ctx, nil); err != nil {
			return fmt.Errorf("it does not answer a ping: %w", err)
		}
	}
	return c.adopt(catalog{})
}

// adopt makes a complete listing the connection's catalog, if the server's settings fit it.
func (c *connection) adopt(listed catalog) error {
	if err := c.server.equip(c.id.server, listed); err != nil {
		return err
	}
	stray := c.server.strayClasses(c.id.server, listed)
	c.addResourceTools(listed)
	first := c.catalog.Swap(&listed) == nil
	if first && len(stray) > 0 {
		c.log.Warn("classes names tools that the MCP server does not have", zap.Strings("tools", stray))
	}
	return nil
}

func (c *connection) tooSlow() error {
	return fmt.Errorf("it did not list its tools within %s (%w)", c.server.startupTimeout(), errTooSlow)
}

func (c *connection) offerOf(tool *sdk.Tool) offer {
	schema := json.RawMessage(`{"type":"object"}`)
	if tool.InputSchema != nil {
		schema, _ = json.Marshal(tool.InputSchema) // it came from JSON
	}
	return offer{original: tool.Name, wholeSchema: schema, Spec: tools.Spec{
		Definition: chat.Definition{
			Name:        nameOf(c.id.server, tool.Name),
			Description: text.Clip(c.redact(tool.Description), maxDescription),
			Schema:      schema,
		},
		Class:   c.server.classOf(tool),
		Timeout: c.server.callTimeout(),
	}}
}
