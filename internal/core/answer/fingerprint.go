package answer

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/core/site"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/tools/commands"
	"github.com/reckon/reckon/internal/tools/files"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/internal/workspace"
	"github.com/reckon/reckon/policy"
)

// fingerprint identifies a workspace's files at one moment. A part that cannot be taken is empty,
// and so matches none that could.
type fingerprint struct {
	// Digest is the checkpoint of a local workspace, or the git tree of a remote one.
	Digest string `json:"digest,omitempty"`
	// Patch is the digest of what would be pushed, which can hold files that a checkpoint does not.
	Patch string `json:"patch,omitempty"`
	// Targets covers the targets, which may be ignored files.
	Targets string `json:"targets,omitempty"`
	// Stamps covers the names, sizes and times of all files.
	Stamps string `json:"stamps,omitempty"`
}

func (f fingerprint) files() policy.Files {
	return policy.Files{Content: f.Digest + f.Patch + f.Targets, Partial: f.Digest == "", Stamps: f.Stamps}
}

func takeFingerprint(ctx context.Context, r *run.Run, at site.Site) (fingerprint, error) {
	record, err := r.Record(ctx)
	if err != nil {
		return fingerprint{}, err
	}
	f := fingerprint{Stamps: stamps(ctx, at)}
	if digest, err := at.Digest(ctx); err == nil {
		f.Digest = digest
	}
	if pushes(r.Plan, record) {
		if patch, err := r.Patch(ctx, at); err == nil {
			f.Patch = text.Digest(patch)
		}
	}
	var targets []agent.File
	for _, target := range r.Plan.Request.Targets {
		file, _ := files.Describe(ctx, at, target) // one that is missing is blank
		targets = append(targets, file)
	}
	f.Targets = digestOfTargets(targets)
	return f, ctx.Err()
}

func digestOfTargets(targets []agent.File) string {
	if len(targets) == 0 {
		return ""
	}
	return text.Digest(plainjson.Must(targets))
}

// stamps leaves out the times of directories, which a temporary file changes.
func stamps(ctx context.Context, in workspace.Files) string {
	hash := sha256.New()
	for entry, err := range in.Walk(ctx, ".") {
		switch {
		case err != nil && entry.Path == "":
			return ""
		case err != nil || entry.Mode.IsDir():
			fmt.Fprintf(hash, "%q\n", entry.Path)
		default:
			fmt.Fprintf(hash, "%q %d %d %d\n", entry.Path, entry.Mode, entry.Size, entry.ModTime.UnixNano())
		}
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// checkIntent is the journal's record of a check: the command's own, and the files it began on.
type checkIntent struct {
	Command json.RawMessage `json:"command"`
	Before  fingerprint     `json:"before"`
}

// readCheckIntent also takes a command's bare intent, which says nothing of the files.
func readCheckIntent(encoded json.RawMessage) checkIntent {
	var intent checkIntent
	if json.Unmarshal(encoded, &intent) != nil || intent.Before == (fingerprint{}) && intent.Command == nil {
		return checkIntent{Command: encoded}
	}
	return intent
}

// checkTool runs a command, and journals the files that it began on.
func checkTool(r *run.Run, _ wire.Call) tools.Tool {
	command := commands.Script(false)
	tool := command
	tool.Prepare = func(ctx context.Context, call tools.Call) (tools.Action, error) {
		action, err := command.Prepare(ctx, call)
		if err != nil {
			return action, err
		}
		err = r.AtSite(ctx, func(at site.Site) error {
			before, err := takeFingerprint(ctx, r, at)
			action.Intent = plainjson.Must(checkIntent{Command: action.Intent, Before: before})
			return err
		})
		return action, err
	}
	tool.Probe = func(ctx context.Context, call tools.Call, intent json.RawMessage) (tools.Finding, error) {
		return command.Probe(ctx, call, readCheckIntent(intent).Command)
	}
	tool.Stop = func(ctx context.Context, call tools.Call, intent json.RawMessage) (tools.Finding, error) {
		return command.Stop(ctx, call, readCheckIntent(intent).Command)
	}
	return tool
}
