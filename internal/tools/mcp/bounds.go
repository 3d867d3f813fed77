package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"io"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/parse/schema"
)

// maxMessageDepth is below the 1,000 levels past which the SDK refuses a whole message. One deep
// schema in a listing would cost all of the server's tools.
const maxMessageDepth = 900

// adapted returns a server's message as the SDK can read it: without what is nested too deeply, and
// with its long numbers quoted.
func adapted(message []byte) ([]byte, error) {
	pruned, err := io.ReadAll(plainjson.Prune(bytes.NewReader(message), maxMessageDepth))
	if err != nil {
		return nil, err
	}
	return quoteLongNumbers(pruned), nil
}

// listedBytes is what a schema counts for in a listing. One that is too large to use will cost its
// own tool, and must not use up the room of the others.
func listedBytes(listed json.RawMessage) int { return min(len(listed), schema.MaxBytes) }

// refuseUnsafeForms comes before the SDK, which holds each answer to its form with a validator that
// has no limits: a form that refers to itself would overflow the worker's stack.
func refuseUnsafeForms(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, request sdk.Request) (sdk.Result, error) {
		if params, asks := request.GetParams().(*sdk.ElicitParams); asks && params != nil {
			form, _ := json.Marshal(params.RequestedSchema) // it came from JSON
			if err := schema.CheckForm(form); err != nil {
				return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "the requested schema is refused: " + err.Error()}
			}
		}
		return next(ctx, method, request)
	}
}
