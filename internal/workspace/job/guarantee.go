package job

import (
	"cmp"

	"github.com/reckon/reckon/internal/workspace/confine"
	"github.com/reckon/reckon/internal/workspace/job/supervisor"
)

// examineHost is replaced by tests that stand in for an older kernel.
var examineHost = confine.Examine

// Unconfined returns why commands would run unconfined under config, or "" if they would not.
func Unconfined(config Config) (reason string) { return Lacks(config, confine.Files) }

// Lacks returns what follows from a guarantee not holding for commands under config, and why. It returns "" if it holds.
func Lacks(config Config, g confine.Guarantee) string {
	host := examineHost()
	switch {
	case g == confine.Limits && host.ListsChildren:
		return "" // The supervisor sees to that.
	case config.Confine != nil && !*config.Confine:
		return "commands.confine is false"
	case g == confine.Ports:
		return host.Lacks(g, config.Network || config.SetupNetwork)
	}
	return host.Lacks(g, config.Network)
}

// Guarantees names those that hold for commands under config.
func Guarantees(config Config) []string {
	var held []string
	for _, g := range confine.Guarantees {
		if Lacks(config, g) == "" {
			held = append(held, string(g))
		}
	}
	return held
}

// Exposure returns how a model's command could harm the host, unless the operator has accepted that.
func Exposure(config Config) string {
	switch {
	case config.Confine != nil && !*config.Confine:
		return ""
	case config.Network && !config.AcceptOpenPorts:
		return Lacks(config, confine.Ports)
	}
	return Unconfined(config)
}

func (c Config) limits() supervisor.Limits {
	const usualProcesses = 8192
	return supervisor.Limits{
		MemoryBytes: cmp.Or(int64(c.MaxMemoryMB)<<20, machineMemory()/5*4),
		Processes:   cmp.Or(c.MaxProcesses, usualProcesses),
	}
}
