package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
)

type writeArgs struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

func writeFile(ctx context.Context, call tools.Call, in writeArgs) (change, error) {
	file, known, err := load(ctx, call, in.Path)
	if err != nil {
		return change{}, err
	}
	if !known && len(file.content) > 0 {
		return change{}, fmt.Errorf("%s exists and you have not read it; read it before you replace it", file.path)
	}
	doc := parse(string(file.content))
	doc.body = doc.adopt(strings.TrimPrefix(in.Content, doc.mark))
	return wrote(file, doc.String()), nil
}

func wrote(file original, content string) change {
	return change{file, content, fmt.Sprintf("Wrote %d bytes to %s.", len(content), file.path)}
}

// Fill returns a tool for the worker's own use, not for a model. It takes a path and content,
// and writes only a file that is missing or empty.
func Fill() tools.Tool {
	return tools.Tool{
		Spec: tools.Spec{
			Definition: tools.Define[writeArgs]("fill_target", "Write a file that is missing or empty."),
			Class:      agent.ClassEffect, Timeout: timeout, InWorkspace: true,
		},
		Prepare: tools.Typed(fill),
		Probe:   probe,
	}
}

func fill(ctx context.Context, call tools.Call, in writeArgs) (tools.Action, error) {
	name, err := writable(ctx, call.Files, in.Path)
	if err != nil {
		return tools.Action{}, fmt.Errorf("%w: %w", agent.ErrRejected, err)
	}
	switch entry, err := call.Files.Stat(ctx, name); {
	case errors.Is(err, fs.ErrNotExist):
		return wrote(original{path: name}, in.Content).action(call)
	case err != nil:
		return tools.Action{}, fmt.Errorf("%w: %w", agent.ErrRejected, plain(name, err))
	case entry.Size == 0:
		return wrote(original{path: name, digest: text.Digest("")}, in.Content).action(call)
	}
	return tools.Action{Do: func(context.Context) (tools.Result, error) {
		return tools.Result{Text: name + " is not empty, and was left as it is.", Harmless: true}, nil
	}}, nil
}
