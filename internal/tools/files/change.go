package files

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/text/redact"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/workspace"
)

// original is a file that is about to be changed.
type original struct {
	path    string // resolved
	content []byte
	digest  string // empty if there is no file
}

// change is what a writing tool has worked out.
type change struct {
	original
	next string
	// report tells the model that the change was made.
	report string
	// quoted is set if the call spelled out all the text that it replaces.
	quoted bool
}

// writer makes a tool of a function that works out a change.
func writer[In any](secrets *redact.Redactor, name, description string, plan func(context.Context, tools.Call, In) (change, error)) tools.Tool {
	return tools.Tool{
		Spec: tools.Spec{Definition: tools.Define[In](name, description), Class: agent.ClassEffect, Timeout: timeout, InWorkspace: true, Traits: tools.Traits{FilesOnly: true}},
		Prepare: tools.Typed(func(ctx context.Context, call tools.Call, in In) (tools.Action, error) {
			planned, err := plan(ctx, call, in)
			if err == nil {
				err = cmp.Or(planned.checkMarkers(secrets), planned.checkNotebook())
			}
			if err != nil {
				return tools.Action{}, rejected(advise(ctx, call, fileKind, err))
			}
			return action(ctx, call, planned)
		}),
		Probe: probe,
	}
}

func rejected(cause error) error { return fmt.Errorf("%w: %w", agent.ErrRejected, cause) }

// writable resolves a path that the run may write.
func writable(ctx context.Context, files workspace.Files, name string) (string, error) {
	clean, err := workspace.Clean(files.Root(), name)
	if err != nil {
		return "", err
	}
	resolved, err := files.Resolve(ctx, clean)
	switch {
	case err != nil:
		return "", err
	case resolved == "." || name[len(name)-1] == '/':
		return "", fmt.Errorf("the path %q does not name a file; end it in the file's name", name)
	case workspace.InGit(resolved):
		return "", fmt.Errorf("%s is inside .git, which only git may write", resolved)
	}
	return resolved, files.Writable(ctx, clean)
}

// load reads a file that the run may write, and refuses one that is no longer as the session
// knew it. known is false if the session has never seen it.
func load(ctx context.Context, call tools.Call, name string) (file original, known bool, err error) {
	file.path, err = writable(ctx, call.Files, name)
	if err != nil {
		return file, false, err
	}
	file.content, err = workspace.ReadFile(ctx, call.Files, file.path, maxFile)
	if errors.Is(err, fs.ErrNotExist) {
		return file, false, nil
	} else if err != nil {
		return file, false, plain(file.path, err)
	}
	file.digest = text.Digest(file.content)
	seen, err := call.Seen(ctx, file.path)
	if err == nil && seen != "" && seen != file.digest {
		err = fmt.Errorf("%s: %w since you last read it; read it again first", file.path, workspace.ErrChanged)
	}
	return file, seen != "", err
}

var errTooLarge = fmt.Errorf("the file would be larger than %d MiB", maxFile>>20)

// action makes one or more changes, all or none.
func action(ctx context.Context, call tools.Call, changes ...change) (tools.Action, error) {
	var records []fileIntent
	var writes []workspace.Write
	for i, c := range changes {
		if len(c.next) > maxFile {
			return tools.Action{}, rejected(errTooLarge)
		}
		staging := fmt.Sprintf("%s%s-%d-%d", workspace.StagingPrefix, text.Digest(call.Key)[:16], call.Attempt, i)
		record := fileIntent{Path: c.path, Before: c.digest, After: text.Digest(c.next), Staging: staging, Report: c.report}
		records = append(records, record)
		if record.Before != record.After {
			writes = append(writes, workspace.Write{Path: c.path, Content: []byte(c.next), Before: c.digest, Staging: staging})
		}
	}
	first := records[0]
	stamp, err := call.Files.Stamp(ctx, first.Path)
	if err != nil {
		return tools.Action{}, rejected(plain(first.Path, err))
	}
	record := intent{fileIntent: first, Stamp: stamp, Others: records[1:]}
	encoded, err := json.Marshal(record)
	return tools.Action{Intent: encoded, Do: func(ctx context.Context) (tools.Result, error) {
		if len(writes) == 0 {
			return record.result(), nil
		}
		switch err := call.Files.Write(ctx, writes...); {
		case err == nil:
			return record.result(), nil
		case errors.Is(err, workspace.ErrUncertain):
			return tools.Result{}, err
		case len(writes) > 1:
			return tools.Result{}, rejected(err)
		default:
			return tools.Result{}, rejected(plain(first.Path, err))
		}
	}}, err
}
