package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/proof"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/workspace"
)

// Fill returns a tool for the worker's own use, not for a model. It takes a path and content, and
// writes to those of others and that path which are missing or empty: to all of them, or to none.
func Fill(others ...string) tools.Tool {
	return tools.Tool{
		Spec: tools.Spec{
			Definition: tools.Define[writeArgs]("fill_target", "Write a file that is missing or empty."),
			Class:      agent.ClassEffect, Timeout: timeout, InWorkspace: true,
		},
		Prepare: tools.Typed(func(ctx context.Context, call tools.Call, in writeArgs) (tools.Action, error) {
			return fill(ctx, call, append(slices.Clone(others), in.Path), in.Content)
		}),
		Probe: probe,
	}
}

func fill(ctx context.Context, call tools.Call, targets []string, content string) (tools.Action, error) {
	names, err := Targets(ctx, call.Files, targets)
	if err != nil {
		return tools.Action{}, rejected(err)
	}
	var changes []change
	for _, name := range names {
		switch entry, err := call.Files.Stat(ctx, name); {
		case errors.Is(err, fs.ErrNotExist):
			changes = append(changes, wrote(original{path: name}, content))
		case err != nil:
			return tools.Action{}, rejected(plain(name, err))
		case entry.Size <= maxBlank && content != "":
			old, err := workspace.ReadFile(ctx, call.Files, name, maxBlank)
			if err != nil {
				return tools.Action{}, rejected(plain(name, err))
			}
			if isBlank(string(old)) && string(old) != content {
				changes = append(changes, wrote(original{path: name, content: old, digest: text.Digest(old)}, content))
			}
		}
	}
	if len(changes) > 0 {
		return action(ctx, call, changes...)
	}
	return tools.Action{Do: func(context.Context) (tools.Result, error) {
		return tools.Result{Text: "Each target was left as it is.", Harmless: proof.NothingHappened(proof.NothingToChange)}, nil
	}}, nil
}

// maxBlank is the size of the largest target that is read to see whether it is blank.
const maxBlank = 64 << 10

func isBlank(content string) bool {
	const byteOrderMark = "\uFEFF"
	return strings.TrimSpace(strings.TrimPrefix(content, byteOrderMark)) == ""
}

// Targets returns the resolved paths of a run's targets, each once, or why they cannot all be
// written.
func Targets(ctx context.Context, files workspace.Files, targets []string) ([]string, error) {
	var names []string
	for _, target := range targets {
		name, err := writable(ctx, files, target)
		if err != nil {
			return nil, fmt.Errorf("target %q: %w", target, err)
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	for _, name := range names {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			if slices.Contains(names, dir) {
				return nil, fmt.Errorf("target %q lies below the target %q, which is a file", name, dir)
			}
		}
	}
	return names, nil
}
