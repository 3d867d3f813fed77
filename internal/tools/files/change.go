package files

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/text"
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
}

// intent is the journal's record of a change: enough to tell later whether it was made.
type intent struct {
	Path    string `json:"path"`
	Before  string `json:"before"`
	After   string `json:"after"`
	Staging string `json:"staging"`
	Report  string `json:"report"`
}

func writer[In any](name, description string, plan func(context.Context, tools.Call, In) (change, error)) tools.Tool {
	return tools.Tool{
		Spec: tools.Spec{Definition: tools.Define[In](name, description), Class: agent.ClassEffect, Timeout: timeout, InWorkspace: true},
		Prepare: tools.Typed(func(ctx context.Context, call tools.Call, in In) (tools.Action, error) {
			planned, err := plan(ctx, call, in)
			if err != nil {
				return tools.Action{}, fmt.Errorf("%w: %w", agent.ErrRejected, advise(ctx, call, fileKind, err))
			}
			return planned.action(call)
		}),
		Probe: probe,
	}
}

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
	if file.path, err = writable(ctx, call.Files, name); err != nil {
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

func (c change) action(call tools.Call) (tools.Action, error) {
	if len(c.next) > maxFile {
		return tools.Action{}, fmt.Errorf("%w: %w", agent.ErrRejected, errTooLarge)
	}
	record := intent{
		Path:    c.path,
		Before:  c.digest,
		After:   text.Digest(c.next),
		Staging: fmt.Sprintf("%s%s-%d", workspace.StagingPrefix, text.Digest(call.Key)[:16], call.Attempt),
		Report:  c.report,
	}
	encoded, err := json.Marshal(record)
	return tools.Action{Intent: encoded, Do: func(ctx context.Context) (tools.Result, error) {
		if record.Before == record.After {
			return record.result(), nil
		}
		err := call.Files.Write(ctx, workspace.Write{Path: c.path, Content: []byte(c.next), Before: c.digest, Staging: record.Staging})
		switch {
		case err == nil:
			return record.result(), nil
		case errors.Is(err, workspace.ErrUncertain):
			return tools.Result{}, err
		default:
			return tools.Result{}, fmt.Errorf("%w: %w", agent.ErrRejected, plain(c.path, err))
		}
	}}, err
}

var errTooLarge = fmt.Errorf("the file would be larger than %d MiB", maxFile>>20)

func (i intent) result() tools.Result {
	seen := map[string]string{i.Path: i.After}
	if i.Before == i.After {
		return tools.Result{Text: i.Path + " already has that content.", Harmless: true, Seen: seen}
	}
	return tools.Result{Text: i.Report, Changed: []string{i.Path}, Seen: seen}
}

// probe tells by the file's digest whether a lost write was made. It leaves a staging file
// where it is, as evidence.
func probe(ctx context.Context, call tools.Call, encoded json.RawMessage) (tools.Finding, error) {
	if len(encoded) == 0 { // an action that had nothing to write
		return tools.Finding{Proof: agent.ProofNotApplied}, nil
	}
	var record intent
	if err := json.Unmarshal(encoded, &record); err != nil {
		return tools.Finding{}, fmt.Errorf("reading the write's intent: %w", err)
	}
	if files, far := call.Files.(workspace.Fencer); far {
		if err := files.Fence(ctx, record.Staging); err != nil {
			return tools.Finding{}, err
		}
	}
	staging := path.Join(path.Dir(record.Path), record.Staging)
	_, err := call.Files.Stat(ctx, staging)
	leftover := err == nil

	var finding tools.Finding
	switch now, _, err := workspace.Digest(ctx, call.Files, record.Path); {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return tools.Finding{}, plain(record.Path, err)
	case now == record.After:
		finding = tools.Finding{Proof: agent.ProofApplied, Result: record.result(), Note: record.Path + " has the new content"}
	case now == record.Before:
		finding = tools.Finding{Proof: agent.ProofNotApplied, Note: record.Path + " is as it was before the write"}
	default:
		finding = tools.Finding{Note: record.Path + " has neither the old content nor the new"}
	}
	if leftover {
		finding.Note += "; the staging file " + staging + " was left behind"
	}
	return finding, nil
}
