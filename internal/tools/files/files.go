// Package files is the tools that read, search and write a workspace's files. They use only
// what a [tools.Call] gives them, so they work alike on this host and in a sandbox.
package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/text/redact"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/workspace"
)

const (
	// maxFile is the size of the largest file that a tool holds in memory.
	maxFile = 32 << 20
	timeout = 2 * time.Minute
)

// Tools returns the tools that a model may be offered. Every request pays for their descriptions, so
// those leave out what an argument's name, a result or an error says. secrets are those that the
// worker redacts from what the tools return.
func Tools(secrets *redact.Redactor) []tools.Tool {
	artifact := reader("read_artifact", "Read a result that was cut short, or another artifact. offset and limit count bytes.", eitherKind, readArtifact)
	artifact.InWorkspace = false
	artifact.Traits.ReadsPath = false

	edit := writer(secrets, "edit_file", "Replace exact text, which must occur once unless replace_all.", editFile)
	edit.Guidance = "Prefer small edits to rewrites. Line numbers are not part of a file."

	return []tools.Tool{
		forExact(reader("read_file", "Read an image, a PDF, or text as numbered lines. offset is the first line, from 1. hashes adds anchors for editing.", fileKind, readFile)),
		forExact(reader("list_dir", "List a directory, by default the root. @ marks a link.", directoryKind, listDir)),
		searching(reader("glob", "Find files, as in src/**/*.js, or *.go at any depth. Skips gitignored ones unless path names them.", eitherKind, glob)),
		searching(reader("grep", "Find lines by RE2 regex. glob filters files. Skips gitignored ones unless path names them.", eitherKind, grep)),
		forExact(writer(secrets, "write_file", "Create a file and its directories, or replace one you have read.", writeFile)),
		forExact(edit),
		writer(secrets, "multi_edit", "Replace several exact texts in order, all or none.", multiEdit),
		forExact(writer(secrets, "edit_file_hashed", "Replace lines start to end, given as read_file's LINE:HASH anchors from before any edit. All or none.", editHashed)),
		artifact,
	}
}

func forExact(tool tools.Tool) tools.Tool {
	tool.Traits.Exact = true
	return tool
}

func searching(tool tools.Tool) tools.Tool {
	tool.Traits.Searches = true
	return tool
}

func reader[In any](name, description string, want pathKind, read func(context.Context, tools.Call, In) (tools.Result, error)) tools.Tool {
	advised := func(ctx context.Context, call tools.Call, in In) (tools.Result, error) {
		result, err := read(ctx, call, in)
		if err != nil && call.Files != nil {
			err = advise(ctx, call, want, err)
		}
		return result, err
	}
	return tools.Tool{
		Spec:    tools.Spec{Definition: tools.Define[In](name, description), Class: agent.ClassRead, Timeout: timeout, InWorkspace: true, Traits: tools.Traits{ReadsPath: true}},
		Prepare: tools.Direct(advised),
	}
}

// Describe returns the size and digest of a regular file. A missing one is [fs.ErrNotExist].
func Describe(ctx context.Context, files workspace.Files, path string) (agent.File, error) {
	clean, err := workspace.Clean(files.Root(), path)
	if err != nil {
		return agent.File{}, err
	}
	sum, size, err := workspace.Digest(ctx, files, clean)
	if err != nil {
		return agent.File{}, plain(clean, err)
	}
	return agent.File{Path: clean, Size: size, SHA256: sum}, nil
}

// locate turns a model's path into the one name by which its file is known.
func locate(ctx context.Context, files workspace.Files, path string) (string, error) {
	clean, err := workspace.Clean(files.Root(), path)
	if err != nil {
		return "", err
	}
	return files.Resolve(ctx, clean)
}

// plain words an error about path without the name of a system call.
func plain(path string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s: %w", path, fs.ErrNotExist)
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("%s: %w", path, cause.Err)
	}
	return err
}
