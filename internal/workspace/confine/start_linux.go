//go:build amd64 || arm64

package confine

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/reckon/reckon/internal/workspace/reexec"
)

const confineHelper = "reckon-confine"

type request struct {
	Policy  Policy
	Program Program
}

func init() { reexec.Serve(confineHelper, become) }

// Start runs program in a session of its own, with no input and with both of its output streams
// sent to output. After an error the program has not run.
//
// With a view, the process that it returns is the program's parent. That ends with the program's
// status, and takes all of the program's descendants with it.
func Start(policy Policy, program Program, output *os.File) (*os.Process, error) {
	if reason := policy.Host.Lacks(Files, policy.Network); reason != "" {
		return nil, errors.New(reason)
	}
	sys := &syscall.SysProcAttr{Setsid: true}
	if policy.View != nil {
		sys = policy.Host.ownView()
	}
	return reexec.Start(confineHelper, request{policy, program}, output, reexec.Setting{Sys: sys})
}

// become restricts the calling thread, and from it starts the program.
func become(r request, output *os.File, ready func()) error {
	runtime.LockOSThread()
	if err := restrict(r.Policy); err != nil {
		return err
	}
	for _, fd := range []int{unix.Stdout, unix.Stderr} {
		if err := unix.Dup3(int(output.Fd()), fd, 0); err != nil {
			return err
		}
	}
	// Nothing checks descriptors that the worker inherited and passed on.
	if err := unix.CloseRange(3, ^uint(0)>>32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return fmt.Errorf("close descriptors: %w", err)
	}
	var err error
	if r.Policy.View != nil {
		err = serveAsInit(r.Program, ready)
	} else {
		err = syscall.Exec(r.Program.Args[0], r.Program.Args, r.Program.Env)
	}
	return fmt.Errorf("run %s: %w", r.Program.Args[0], err)
}

func restrict(p Policy) error {
	if p.View != nil {
		if err := enterView(p); err != nil {
			return fmt.Errorf("make the command's view of the system: %w", err)
		}
	}
	if err := os.Chdir(p.Root); err != nil {
		return err
	}
	if err := dropPrivileges(); err != nil {
		return fmt.Errorf("drop privileges: %w", err)
	}
	if p.Host.UsesLandlock() {
		if err := landlock(p); err != nil {
			return fmt.Errorf("apply Landlock: %w", err)
		}
	}
	if err := seccomp(p); err != nil {
		return fmt.Errorf("apply seccomp: %w", err)
	}
	return nil
}

// serveAsInit is the life of a PID namespace's first process. The program cannot be that itself, since
// it would then ignore most signals and leave zombies. It returns only if the program cannot start.
func serveAsInit(program Program, ready func()) error {
	// This process has the worker's environment, and threads that are not restricted.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return err
	}
	signal.Notify(make(chan os.Signal, 1), unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM)
	attributes := &syscall.ProcAttr{Env: program.Env, Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{Setsid: true}}
	pid, err := syscall.ForkExec(program.Args[0], program.Args, attributes)
	if err != nil {
		return err
	}
	ready()
	how := ReapUntil(pid)
	if how.Signaled() {
		syscall.Exit(128 + int(how.Signal()))
	}
	syscall.Exit(how.ExitStatus())
	return nil
}

// dropPrivileges gives up, for good, every capability but root's rights over other users' files.
// A mounted workspace often belongs to another user, and the policy still says which files.
func dropPrivileges() error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var held [2]unix.CapUserData
	if err := unix.Capget(&header, &held[0]); err != nil {
		return err
	}
	keep := held[0].Permitted & (1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER | 1<<unix.CAP_CHOWN)
	kept := [2]unix.CapUserData{{Effective: keep, Permitted: keep}}
	if err := unix.Capset(&header, &kept[0]); err != nil {
		return err
	}
	return unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
}
