package mcp

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/tools"
)

// The tools through which a model reaches a server's resources.
const (
	listResources = "list_resources"
	readResource  = "read_resource"
)

// codeTransport is the error code that the client's SDK gives to a fault of the network.
const codeTransport = -32005

type listResourcesInput struct {
	Cursor string `json:"cursor,omitempty" jsonschema:"from the previous page"`
}

type readResourceInput struct {
	URI string `json:"uri"`
}

// addResourceTools adds them if the server has resources. A tool of its own keeps its name.
func (c *connection) addResourceTools(listed catalog) {
	if can := c.session.InitializeResult().Capabilities; can == nil || can.Resources == nil {
		return
	}
	server := c.id.server
	for original, definition := range map[string]chat.Definition{
		listResources: tools.Define[listResourcesInput](nameOf(server, listResources), "List the resources and URI templates of the MCP server "+server+"."),
		readResource:  tools.Define[readResourceInput](nameOf(server, readResource), "Read a resource of the MCP server "+server+" by its URI."),
	} {
		if _, taken := listed[definition.Name]; !taken {
			spec := tools.Spec{Definition: definition, Class: agent.ClassRead, Timeout: c.server.callTimeout()}
			listed[definition.Name] = offer{Spec: spec, original: original, forResources: true}
		}
	}
}

func (t remoteTool) resourceTool() tools.Tool {
	if t.listed.original == listResources {
		return tools.Tool{Spec: t.listed.Spec, Prepare: tools.Direct(t.listResources)}
	}
	return tools.Tool{Spec: t.listed.Spec, Prepare: tools.Direct(t.readResource)}
}

func (t remoteTool) listResources(ctx context.Context, _ tools.Call, in listResourcesInput) (tools.Result, error) {
	c, err := t.pool.connectChecked(ctx, t.scope, t.server, (*connection).hasSession)
	if err != nil {
		return tools.Result{}, err
	}
	defer c.pin()()
	page, err := c.session.ListResources(ctx, &sdk.ListResourcesParams{Cursor: in.Cursor})
	if err != nil {
		return c.failedRead(err)
	}
	var lines []string
	for _, resource := range page.Resources {
		if resource != nil {
			lines = append(lines, resourceLine(resource.URI, resource.Name, resource.Description))
		}
	}
	if in.Cursor == "" {
		templates, err := c.templateLines(ctx)
		if err != nil {
			return c.failedRead(err)
		}
		lines = append(lines, templates...)
	}
	if page.NextCursor != "" {
		lines = append(lines, fmt.Sprintf("[There are more: call again with the cursor %q.]", page.NextCursor))
	}
	if len(lines) == 0 {
		return tools.Result{Text: "The server lists no resources."}, nil
	}
	return tools.Result{Text: c.redact(strings.Join(lines, "\n"))}, nil
}

func (c *connection) templateLines(ctx context.Context) ([]string, error) {
	var lines []string
	cursor := ""
	for range maxPages {
		page, err := c.session.ListResourceTemplates(ctx, &sdk.ListResourceTemplatesParams{Cursor: cursor})
		if isServersError(err) {
			break // many servers with resources lack this method
		}
		if err != nil {
			return nil, err
		}
		for _, template := range page.ResourceTemplates {
			if template != nil {
				lines = append(lines, "template "+resourceLine(template.URITemplate, template.Name, template.Description))
			}
		}
		cursor = page.NextCursor
		if cursor == "" || len(lines) > maxTools {
			break
		}
	}
	return lines, nil
}

func resourceLine(uri, name, description string) string {
	return strings.Join(strings.Fields(fmt.Sprintf("%s (%s) %s", uri, name, description)), " ")
}

func (t remoteTool) readResource(ctx context.Context, call tools.Call, in readResourceInput) (tools.Result, error) {
	c, err := t.pool.connectChecked(ctx, t.scope, t.server, (*connection).hasSession)
	if err != nil {
		return tools.Result{}, err
	}
	defer c.pin()()
	reply, err := c.readUncached(ctx, in.URI)
	if err != nil {
		return c.failedRead(err)
	}
	if reply.NeedsInput() {
		return tools.Result{Failed: true, Text: "The server asks for input before it gives this resource, which is not supported."}, nil
	}
	var asResult sdk.CallToolResult
	for _, contents := range reply.Contents {
		asResult.Content = append(asResult.Content, &sdk.EmbeddedResource{Resource: contents})
	}
	result := render(ctx, call, &asResult)
	result.Text = c.redact(result.Text)
	return result, nil
}

// uncachedResource carries a resource past the SDK's cache, which takes no errors. That cache would
// keep each resource for as long as the connection lasts, and serve it after a call has changed it.
type uncachedResource struct{ reply *sdk.ReadResourceResult }

func (uncachedResource) Error() string { return "the resource is not to be cached" }

// bypassResourceCache is the middleware for [connection.readUncached].
func bypassResourceCache(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, request sdk.Request) (sdk.Result, error) {
		result, err := next(ctx, method, request)
		if reply, isResource := result.(*sdk.ReadResourceResult); isResource {
			return nil, uncachedResource{reply}
		}
		return result, err
	}
}

func (c *connection) readUncached(ctx context.Context, uri string) (*sdk.ReadResourceResult, error) {
	reply, err := c.session.ReadResource(ctx, &sdk.ReadResourceParams{URI: uri})
	if carried, ok := errors.AsType[uncachedResource](err); ok {
		return carried.reply, nil
	}
	return reply, err
}

// failedRead gives the model what the server refused, and leaves any other fault to be retried.
func (c *connection) failedRead(err error) (tools.Result, error) {
	if isServersError(err) {
		return tools.Result{Failed: true, Text: c.failure(err).Error()}, nil
	}
	return tools.Result{}, c.failure(err)
}

func isServersError(err error) bool {
	reply, ok := errors.AsType[*jsonrpc.Error](err)
	return ok && reply.Code != codeTransport
}
