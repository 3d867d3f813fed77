package supervisor

import (
	"fmt"
	"os"
	"path"
	"strings"
	"syscall"

	"github.com/reckon/reckon/internal/workspace/confine"
	"github.com/reckon/reckon/internal/workspace/reexec"
)

// A test must be able to reach the server that was started before it, so a run's commands share a network
// namespace. It matters only while one of them lives, and so needs no keeper: each supervisor is in it, and
// leaves word of that for the next.

// chooseNetwork returns where the supervisor must start. Its command inherits that network.
func (p *Plan) chooseNetwork() reexec.Setting {
	setting := reexec.Setting{Sys: &syscall.SysProcAttr{Setsid: true}}
	if !p.hasLoopback() {
		return setting
	}
	if p.Loopback != "" && reexec.Nsenter() != "" {
		setting.Join = p.findLoopback()
	}
	if setting.Join == nil {
		setting.Sys = p.Policy.Host.OwnLoopback()
		p.RaiseLoopback = true
	}
	return setting
}

func (p Plan) hasLoopback() bool {
	return p.Policy != nil && !p.Policy.Network && p.Policy.Host.Namespaces != confine.Refused
}

// findLoopback returns the namespaces of a job that is running, or nil.
func (p Plan) findLoopback() []reexec.Namespace {
	entries, _ := os.ReadDir(p.Loopback) // The first job makes it.
	for _, entry := range entries {
		word := path.Join(p.Loopback, entry.Name())
		opened := p.openNamespaces(word)
		// This comes second: while the supervisor lives, no other can have its id or its namespace's number.
		state, err := Directory(path.Join(path.Dir(string(p.Dir)), entry.Name())).State()
		if state == Running && opened != nil {
			return opened
		}
		closeAll(opened)
		if err == nil && state != Running {
			_ = os.Remove(word)
		}
	}
	return nil
}

// openNamespaces returns nil unless the process that the word names is in the network that it names. That
// can fail for a live one, if two workers in different containers share a data directory.
func (p Plan) openNamespaces(word string) []reexec.Namespace {
	content, _ := os.Readlink(word)
	pid, network, _ := strings.Cut(content, " ")
	names := []string{"net"}
	if p.Policy.Host.Namespaces == confine.ThroughUser {
		names = append(names, "user")
	}
	var opened []reexec.Namespace
	for _, name := range names {
		if file, err := os.Open(path.Join("/proc", pid, "ns", name)); err == nil {
			opened = append(opened, reexec.Namespace{Name: name, File: file})
		}
	}
	if len(opened) == len(names) {
		if found, err := os.Readlink(fmt.Sprintf("/proc/self/fd/%d", opened[0].File.Fd())); err == nil && found == network {
			return opened
		}
	}
	closeAll(opened)
	return nil
}

func closeAll(namespaces []reexec.Namespace) {
	for _, namespace := range namespaces {
		_ = namespace.File.Close()
	}
}

// openLoopback is the supervisor's side of it.
func (p Plan) openLoopback() error {
	if p.RaiseLoopback {
		if err := confine.RaiseLoopback(); err != nil {
			return err
		}
	}
	if !p.hasLoopback() || p.Loopback == "" {
		return nil
	}
	// If any of this fails, the next job only has a loopback to itself.
	network, _ := os.Readlink("/proc/self/ns/net")
	_ = os.MkdirAll(p.Loopback, 0o700)
	_ = os.Symlink(fmt.Sprint(os.Getpid(), " ", network), path.Join(p.Loopback, path.Base(string(p.Dir))))
	return nil
}
