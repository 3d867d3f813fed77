//go:build amd64 || arm64

package confine

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/reckon/reckon/internal/workspace/reexec"
)

const (
	confineHelper = "reckon-confine"
	probeHelper   = "reckon-probe"
)

// The Landlock versions that matter.
const (
	abiSignals     = 6 // the last of the guarantees that nothing else can give
	abiUnixSockets = 9
)

type request struct {
	Policy  Policy
	Program Program
	ABI     int
}

func init() {
	reexec.Serve(confineHelper, become)
	reexec.Serve(probeHelper, func(struct{}, *os.File, func()) error { return raiseLoopback() })
}

// kernelABI is 0 without Landlock.
var kernelABI = func() int {
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return int(abi)
}

// Unsupported returns why this host cannot enforce a [Policy], or "".
func Unsupported() string {
	switch abi := kernelABI(); {
	case abi == 0:
		return "this kernel has no Landlock, or it is switched off"
	case abi < abiSignals:
		return fmt.Sprintf("this kernel has Landlock version %d, and confinement needs %d (Linux 6.12)", abi, abiSignals)
	}
	return ""
}

// BestIsolation returns the most useful [Isolation] that this process is allowed.
func BestIsolation() Isolation { return bestIsolation() }

// Only trying tells: sysctls, seccomp profiles and AppArmor each refuse at a different step.
var bestIsolation = sync.OnceValue(func() Isolation {
	for _, isolation := range []Isolation{NetNamespace, UserNamespace} {
		probe, err := reexec.Start(probeHelper, struct{}{}, nil, isolation.attributes())
		if err != nil {
			continue
		}
		if state, err := probe.Wait(); err == nil && state.Success() {
			return isolation
		}
	}
	return NoSockets
})

func (i Isolation) attributes() *syscall.SysProcAttr {
	sys := &syscall.SysProcAttr{Setsid: true}
	if i != NoSockets {
		sys.Cloneflags = unix.CLONE_NEWNET
	}
	if i == UserNamespace {
		sys.Cloneflags |= unix.CLONE_NEWUSER
		sys.UidMappings = []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}}
		sys.GidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}}
		sys.AmbientCaps = []uintptr{unix.CAP_NET_ADMIN}
	}
	return sys
}

// Start runs program in a session of its own, with no input and with both of its output streams
// sent to output. After an error the program has not run.
func Start(policy Policy, program Program, output *os.File) (*os.Process, error) {
	if reason := Unsupported(); reason != "" {
		return nil, errors.New(reason)
	}
	if policy.Network {
		policy.Isolation = NoSockets
	}
	return reexec.Start(confineHelper, request{policy, program, kernelABI()}, output, policy.Isolation.attributes())
}

// become restricts the calling thread and turns it into the program, which ends all the others.
func become(r request, output *os.File, _ func()) error {
	runtime.LockOSThread()
	if err := os.Chdir(r.Policy.Root); err != nil {
		return err
	}
	if r.Policy.Isolation != NoSockets {
		if err := raiseLoopback(); err != nil {
			return fmt.Errorf("raise the loopback interface: %w", err)
		}
	}
	if err := dropPrivileges(); err != nil {
		return fmt.Errorf("drop privileges: %w", err)
	}
	if err := landlock(r.Policy, r.ABI); err != nil {
		return fmt.Errorf("apply Landlock: %w", err)
	}
	if err := seccomp(r.Policy, r.ABI); err != nil {
		return fmt.Errorf("apply seccomp: %w", err)
	}
	for _, fd := range []int{unix.Stdout, unix.Stderr} {
		if err := unix.Dup3(int(output.Fd()), fd, 0); err != nil {
			return err
		}
	}
	// Landlock does not check descriptors that the worker inherited and passed on.
	if err := unix.CloseRange(3, ^uint(0)>>32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return fmt.Errorf("close descriptors: %w", err)
	}
	path := r.Program.Args[0]
	return fmt.Errorf("run %s: %w", path, syscall.Exec(path, r.Program.Args, r.Program.Env))
}

func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	lo, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	lo.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, lo)
}

// dropPrivileges gives up, for good, every capability but root's right to pass over file modes.
// A mounted workspace often belongs to another user, and Landlock still says which files.
func dropPrivileges() error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var held [2]unix.CapUserData
	if err := unix.Capget(&header, &held[0]); err != nil {
		return err
	}
	keep := held[0].Permitted & (1 << unix.CAP_DAC_OVERRIDE)
	kept := [2]unix.CapUserData{{Effective: keep, Permitted: keep}}
	if err := unix.Capset(&header, &kept[0]); err != nil {
		return err
	}
	return unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
}
