package job

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reckon/reckon/internal/workspace/confine"
	"github.com/reckon/reckon/internal/workspace/job/supervisor"
)

// MaxCommand is the size of the longest command. Linux takes no more in one argument.
const MaxCommand = 128<<10 - 1

func (p Place) plan(dir supervisor.Directory, spec Spec) (supervisor.Plan, error) {
	switch {
	case len(spec.Command) > MaxCommand:
		return supervisor.Plan{}, fmt.Errorf("the command has %d bytes, and the limit is %d", len(spec.Command), MaxCommand)
	case strings.ContainsRune(spec.Command, 0):
		return supervisor.Plan{}, errors.New("the command contains a NUL byte")
	case spec.Timeout <= 0:
		return supervisor.Plan{}, errors.New("the command has no timeout")
	}
	if err := p.Check(); err != nil {
		return supervisor.Plan{}, err
	}
	root, err := filepath.EvalSymlinks(p.Root)
	if err != nil {
		return supervisor.Plan{}, err
	}
	if err := os.MkdirAll(p.Home, 0o700); err != nil {
		return supervisor.Plan{}, err
	}
	_ = os.Mkdir(p.temp(), 0o700) // What an earlier command put in its place is that command's affair.

	env := p.environment()
	program := confine.Program{Args: []string{p.shell(), "-c", "--", spec.Command}}
	if spec.Python {
		program.Args = []string{"/usr/bin/env", "python3", "-u", "-c", spec.Command}
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		program.Env = append(program.Env, name+"="+env[name])
	}
	program.Env = append(program.Env, dir.Mark())
	return supervisor.Plan{Dir: dir, Ticket: spec.Ticket, Root: p.Root, Program: program, Policy: p.policy(spec, root, env["PATH"]), Timeout: spec.Timeout}, nil
}

func (p Place) temp() string { return filepath.Join(p.Home, "tmp") }

func (p Place) shell() string {
	switch {
	case p.Config.Shell != "":
		return p.Config.Shell
	case exists("/bin/bash"):
		return "/bin/bash"
	}
	return "/bin/sh"
}

func (p Place) environment() map[string]string {
	env := map[string]string{
		"PATH": os.Getenv("PATH"), "HOME": p.Home, "TMPDIR": p.temp(), "PWD": p.Root,
		"LANG": "C.UTF-8", "TERM": "dumb", "PAGER": "cat",
		"GIT_TERMINAL_PROMPT": "0", "GIT_EDITOR": "true",
		"GIT_AUTHOR_NAME": "reckon", "GIT_AUTHOR_EMAIL": "reckon@localhost",
		"GIT_COMMITTER_NAME": "reckon", "GIT_COMMITTER_EMAIL": "reckon@localhost",
		"GOFLAGS": "-modcacherw", // Otherwise the home could not be deleted.
	}
	if env["PATH"] == "" {
		env["PATH"] = "/usr/local/bin:/usr/bin:/bin"
	}
	if dir := rustupHome(); dir != "" {
		env["RUSTUP_HOME"] = dir
	}
	maps.Copy(env, p.Config.Env)
	return env
}

func (p Place) policy(spec Spec, root, path string) *confine.Policy {
	if Unconfined(p.Config) != "" {
		return nil
	}
	// The workspace has its own rules, and a path inside it may have become a link to anywhere.
	outside := func(paths []string) []string {
		return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return contains(p.Root, path) })
	}
	hidden := slices.Concat([]string{p.DataDir, p.Dir}, p.Hidden)
	if os.Geteuid() == 0 {
		hidden = append(hidden, rootSecrets...)
	}
	read := grants(slices.Concat(systemPaths, toolchains(path, p.Root), []string{p.shell()}, outside(p.Config.Read)), hidden)
	if p.Writable != nil {
		hidden = append(hidden, p.Root)
	}
	policy := &confine.Policy{
		Root:        root,
		Writable:    p.Writable,
		Read:        read,
		Write:       grants(slices.Concat(devices, []string{p.Home}, outside(p.Config.Write)), hidden),
		Network:     p.Config.Network || spec.Setup && p.Config.SetupNetwork,
		ClosedPorts: p.ClosedPorts,
	}
	if p.readingOnly {
		p.forbidChanges(policy)
	}
	if !policy.Network {
		policy.Isolation = confine.BestIsolation()
	}
	return policy
}
