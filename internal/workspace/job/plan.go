package job

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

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

	reach := p.reach()
	network := !p.readingOnly && (p.Config.Network || spec.Setup && p.Config.SetupNetwork)
	env, err := p.environment(network, &reach)
	if err != nil {
		return supervisor.Plan{}, err
	}
	plan := supervisor.Plan{Dir: dir, Ticket: spec.Ticket, Root: p.Root, Timeout: spec.Timeout, Limits: p.Config.limits()}
	plan.LongOutput = spec.LongOutput
	plan.Program.Args = []string{p.shell(), "-c", "--", spec.Command}
	if spec.Python {
		plan.Program.Args = []string{"/usr/bin/env", "python3", "-u", "-c", spec.Command}
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		plan.Program.Env = append(plan.Program.Env, name+"="+env[name])
	}
	plan.Program.Env = append(plan.Program.Env, dir.Mark())
	if Unconfined(p.Config) == "" {
		plan.Policy = p.policy(root, network, reach)
	}
	// One that may only read must not have a server write for it.
	if !p.readingOnly {
		plan.Loopback = filepath.Join(p.Dir, ".loopback")
	}
	return plan, nil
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
