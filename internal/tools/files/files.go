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
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/workspace"
)

const (
	// maxFile is the size of the largest file that a tool holds in memory.
	maxFile = 32 << 20
	timeout = 2 * time.Minute
)

// Tools returns the tools that a model may be offered.
func Tools() []tools.Tool {
	artifact := reader("read_artifact", "Read an artifact, such as the whole of a result that was cut short, a page at a time.", eitherKind, readArtifact)
	artifact.InWorkspace = false

	edit := writer("edit_file", "Replace text in a file. old_string must occur exactly once, unless replace_all is set.", editFile)
	edit.Guidance = "Read a file before you change it, and prefer a small edit to writing it anew. " +
		"The line numbers that read_file shows are not part of the file."

	return []tools.Tool{
		reader("read_file", "Read a text file. Each line is shown after its number and a tab.", fileKind, readFile),
		reader("list_dir", "List a directory. A directory's name ends in / and a symbolic link's in @.", directoryKind, listDir),
		reader("glob", "Find files by name. Skips what the root .gitignore lists, unless path names it.", eitherKind, glob),
		reader("grep", "Find lines that match a regular expression. Skips binary files, and what the root .gitignore lists unless path names it.", eitherKind, grep),
		writer("write_file", "Create a file with its directories, or replace one that you have read.", writeFile),
		edit,
		writer("multi_edit", "Make several replacements in one file, each on the result of the last. All are made or none.", multiEdit),
		writer("edit_file_hashed", "Replace, delete or insert whole lines, named by the LINE:HASH anchors that read_file shows with hashes set. All edits are made or none.", editHashed),
		artifact,
	}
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
		Spec:    tools.Spec{Definition: tools.Define[In](name, description), Class: agent.ClassRead, Timeout: timeout, InWorkspace: true},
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
