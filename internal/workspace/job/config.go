package job

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reckon/reckon/internal/workspace/checkout"
)

// Config says what commands on this host may reach.
type Config struct {
	// Confine has the kernel enforce the other settings. Nil means true.
	Confine *bool `json:"confine,omitempty"`
	// Network gives every command the host's network. False leaves a run's commands a loopback of their own.
	Network bool `json:"network,omitempty"`
	// SetupNetwork gives the host's network to the commands of workspace.setup.
	SetupNetwork bool `json:"setup_network,omitempty"`
	// AcceptOpenPorts lets commands have the network unasked on a host that cannot close ports to them.
	AcceptOpenPorts bool `json:"accept_open_ports,omitempty"`
	// Env adds to a command's environment. Of the worker's own, only PATH and the proxy settings are passed on.
	Env map[string]string `json:"env,omitempty"`
	// Read lists more files and directories that commands may read, by absolute path.
	Read []string `json:"read,omitempty"`
	// Write lists more files and directories that commands may read and write.
	Write []string `json:"write,omitempty"`
	// Shell is the absolute path of the shell. Empty means /bin/bash, or /bin/sh without it.
	Shell string `json:"shell,omitempty"`
	// MaxMemoryMB limits all of a command's processes together, in MiB. Zero means four fifths of the machine's memory.
	MaxMemoryMB int `json:"max_memory_mb,omitempty"`
	// MaxProcesses limits a command's processes and threads. Zero means 8,192.
	MaxProcesses int `json:"max_processes,omitempty"`
	// Personal is for a worker that serves only its own user, as that of `reckon run` does. Commands then get
	// the user's git settings, and the repository around a workspace even if that is under no workspace root.
	Personal bool `json:"personal,omitempty"`
}

// Check returns what is wrong with config, or nil.
func Check(config Config) error {
	for _, path := range slices.Concat(config.Read, config.Write) {
		if !filepath.IsAbs(path) {
			return fmt.Errorf("commands.read and commands.write take absolute paths, not %q", path)
		}
	}
	if config.Shell != "" && !filepath.IsAbs(config.Shell) {
		return fmt.Errorf("commands.shell must be an absolute path, not %q", config.Shell)
	}
	if config.MaxMemoryMB < 0 || config.MaxMemoryMB > math.MaxInt32 || config.MaxProcesses < 0 {
		return errors.New("commands.max_memory_mb and commands.max_processes must be positive, and under 2^31; leave them out for the defaults")
	}
	for name, value := range config.Env {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.ContainsRune(value, 0) {
			return fmt.Errorf("commands.env: %q is not a valid variable", name)
		}
	}
	return nil
}

// Place is where one session's jobs run. Its paths are absolute, but for Writable.
type Place struct {
	// Dir holds a directory for each job. It lies inside DataDir.
	Dir string
	// Root is the workspace.
	Root string
	// Home is the session's private home and temporary directory. It is made when needed.
	Home string
	// Writable is the request's workspace.writable. Nil means everything, and empty nothing.
	Writable []string
	// Checkout is the repository that the workspace is a part of.
	Checkout checkout.Checkout
	// Read lists more that this session's commands may read, such as the directories of its skills.
	Read []string
	// DataDir is out of a command's reach, but for Home and Root if they lie inside it.
	DataDir string
	// Hidden lists more paths, such as the worker's configuration and its workspace roots, that
	// stay out of reach where a system or toolchain directory contains them.
	Hidden []string
	// ClosedPorts are the TCP ports that stay shut when the network is on.
	ClosedPorts []int
	Config      Config

	// readingOnly is set by [Place.ReadingOnly].
	readingOnly bool
}

// Check returns why no command can run in the place, or nil.
func (p Place) Check() error {
	if err := Check(p.Config); err != nil {
		return err
	}
	root, err := filepath.EvalSymlinks(p.Root)
	if err != nil {
		return fmt.Errorf("the workspace is missing: %w", err)
	}
	if data, err := filepath.EvalSymlinks(p.DataDir); err == nil && contains(root, data) {
		return fmt.Errorf("the workspace %s contains the data directory %s; move that with --data-dir", p.Root, p.DataDir)
	}
	if reason := Unconfined(p.Config); reason != "" && p.Writable != nil {
		return fmt.Errorf("workspace.writable cannot be enforced for commands: %s", reason)
	}
	return nil
}

// ReadingOnly returns the place with commands that can change nothing but their temporary
// directory, and have no network. Where commands are not confined, none starts there.
func (p Place) ReadingOnly() Place {
	p.readingOnly = true
	p.Writable = []string{}
	return p
}
