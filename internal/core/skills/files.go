package skills

import (
	"context"
	"encoding/json"
	"fmt"
	"path"

	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/core/site"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/workspace"
	"github.com/reckon/reckon/policy"
)

// WithWorkerSkills returns a tool that reads files as one that also takes a path in a skill of the worker's.
// at is the run's workspace.
func WithWorkerSkills(r *run.Run, at site.Site, tool tools.Tool) tools.Tool {
	prepare := tool.Prepare
	tool.Prepare = func(ctx context.Context, call tools.Call) (tools.Action, error) {
		named := pathOf(call.Arguments)
		dir := dirOf(r, at, named)
		if dir == "" {
			return prepare(ctx, call)
		}
		return tools.Action{Do: func(ctx context.Context) (tools.Result, error) {
			if sandbox, remote := at.(site.Importer); remote {
				call.Files = sandbox.Imports()
			} else {
				opened, err := openDir(dir)
				if err != nil {
					return tools.Result{}, err
				}
				defer opened.Close()
				call.Files = opened
			}
			call.Files = run.Screened(call.Files, policy.NewScreen(r.Rules(), tool.Name, []string{named}))
			action, err := prepare(ctx, call)
			if err != nil {
				return tools.Result{}, err
			}
			result, err := action.Do(ctx)
			result.Seen = nil // its paths would be taken for the workspace's
			if tool.Traits.Searches {
				result.Text += fmt.Sprintf("\n[These paths are relative to %s.]", dir)
			}
			return result, err
		}}, nil
	}
	return tool
}

// pathOf returns a call's path argument as rules were matched against it.
func pathOf(arguments json.RawMessage) string {
	var in struct {
		Path string `json:"path"`
	}
	if json.Unmarshal(arguments, &in) != nil {
		return ""
	}
	return path.Clean(in.Path)
}

// dirOf returns the directory outside the workspace that a path may be read in, or "".
func dirOf(r *run.Run, at site.Site, name string) string {
	if !path.IsAbs(name) || r.Plan.IsExact() {
		return ""
	}
	isIn := func(dir string) bool {
		_, err := workspace.Clean(dir, name)
		return err == nil
	}
	if isIn(at.Root()) {
		return ""
	}
	dirs := r.Plan.WorkerSkillDirs()
	if sandbox, remote := at.(site.Importer); remote {
		dirs = []string{sandbox.Imports().Root()}
	}
	for _, dir := range dirs {
		if isIn(dir) {
			return dir
		}
	}
	return ""
}

// openDir opens the directory of one of the worker's skills.
func openDir(dir string) (*workspace.Local, error) {
	if site.CheckUnmoved(dir) != nil {
		return nil, fmt.Errorf("the skill's directory %s has been replaced by a link", dir)
	}
	return workspace.Open(dir, workspace.Limits{Writable: []string{}})
}
