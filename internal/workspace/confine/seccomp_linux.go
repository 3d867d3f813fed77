//go:build amd64 || arm64

package confine

import (
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Offsets in the kernel's struct seccomp_data. An argument is read by its low 32 bits.
const (
	callNumber = 0
	callArch   = 4
	argument0  = 16
	argument1  = 24
	argument2  = 32
	argument3  = 40
)

// x32Calls marks the system calls of amd64's second numbering.
const x32Calls = 0x40000000

type filter = []unix.SockFilter

var (
	allow = filter{{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW}}
	deny  = failWith(unix.EACCES)
)

func failWith(errno unix.Errno) filter {
	return filter{{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(errno)}}
}

// seccomp closes the ways round Landlock. Its port rules see only a plain TCP connect, not
// MPTCP or Fast Open, and its signal rule does not see the signals that a resource limit sends.
func seccomp(p Policy) error {
	arch := uint32(unix.AUDIT_ARCH_X86_64)
	if runtime.GOARCH == "arm64" {
		arch = unix.AUDIT_ARCH_AARCH64
	}
	program := slices.Concat(when(callArch, arch,
		whenSet(callNumber, x32Calls, deny),
		when(callNumber, unix.SYS_SOCKET, sockets(p)),
		when(callNumber, unix.SYS_SENDTO, whenSet(argument3, unix.MSG_FASTOPEN, deny)),
		when(callNumber, unix.SYS_SENDMSG, whenSet(argument2, unix.MSG_FASTOPEN, deny)),
		when(callNumber, unix.SYS_SENDMMSG, whenSet(argument3, unix.MSG_FASTOPEN, deny)),
		when(callNumber, unix.SYS_PRLIMIT64, when(argument0, 0, allow), deny),
		when(callNumber, unix.SYS_IO_URING_SETUP, deny), // It makes calls that no filter sees.
		when(callNumber, unix.SYS_KEYCTL, deny),         // The user's keyring holds credentials.
		metadata(p),
		truncation(p),
		allow,
	), deny)
	header := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&header))); errno != 0 {
		return errno
	}
	return nil
}

// metadataCalls change a file without opening it for writing, so Landlock does not see them.
var metadataCalls = append([]uint32{
	unix.SYS_FCHMOD, unix.SYS_FCHMODAT, unix.SYS_FCHMODAT2, unix.SYS_FCHOWN, unix.SYS_FCHOWNAT, unix.SYS_UTIMENSAT,
	unix.SYS_SETXATTR, unix.SYS_LSETXATTR, unix.SYS_FSETXATTR, unix.SYS_SETXATTRAT, unix.SYS_FILE_SETATTR,
	unix.SYS_REMOVEXATTR, unix.SYS_LREMOVEXATTR, unix.SYS_FREMOVEXATTR, unix.SYS_REMOVEXATTRAT,
}, oldMetadataCalls...)

// setFileAttributes is FS_IOC_FSSETXATTR, which package unix lacks.
const setFileAttributes = 0x401c5820

// metadata keeps a program that may only read from changing files where no view makes them read-only.
func metadata(p Policy) filter {
	if !p.ReadingOnly || p.View != nil {
		return nil
	}
	program := when(callNumber, unix.SYS_IOCTL,
		when(argument1, unix.FS_IOC_SETFLAGS, deny),
		when(argument1, setFileAttributes, deny),
	)
	for _, call := range metadataCalls {
		program = append(program, when(callNumber, call, deny)...)
	}
	return program
}

// truncation refuses the ways to empty a file without opening it for writing, which an early Landlock does not see.
func truncation(p Policy) filter {
	if p.View != nil || p.Host.Landlock >= landlockTruncation {
		return nil
	}
	open := func(flags uint32) filter {
		// Both bits together ask for neither reading nor writing.
		return whenSet(flags, unix.O_TRUNC, slices.Concat(
			whenSet(flags, unix.O_WRONLY, slices.Concat(whenSet(flags, unix.O_RDWR, deny), allow)),
			whenSet(flags, unix.O_RDWR, allow),
			deny,
		))
	}
	program := slices.Concat(
		when(callNumber, unix.SYS_TRUNCATE, deny),
		when(callNumber, unix.SYS_OPENAT, open(argument2)),
		when(callNumber, unix.SYS_OPENAT2, failWith(unix.ENOSYS)), // No filter can read its flags.
	)
	for _, call := range oldOpenCalls {
		program = append(program, when(callNumber, call, open(argument1))...)
	}
	return program
}

func sockets(p Policy) filter {
	local := deny
	internet := deny
	// One that may only read must not have a server in its workspace write for it.
	if p.Host.keepsSocketsApart(p.Network) && !p.ReadingOnly {
		local = allow
	}
	if p.Network || p.Host.Namespaces != Refused {
		internet = slices.Concat(
			whenSet(argument1, unix.SOCK_RDM, deny), // SOCK_SEQPACKET has this bit, and means SCTP.
			when(argument2, 0, allow),
			when(argument2, unix.IPPROTO_TCP, allow),
			when(argument2, unix.IPPROTO_UDP, allow),
			failWith(unix.EPROTONOSUPPORT), // Go tries MPTCP first, and remembers this answer.
		)
	}
	return slices.Concat(
		when(argument0, unix.AF_UNIX, local),
		when(argument0, unix.AF_INET, internet),
		when(argument0, unix.AF_INET6, internet),
		when(argument0, unix.AF_NETLINK, when(argument2, unix.NETLINK_ROUTE, allow)),
		deny,
	)
}

// when runs body if the field has this value.
func when(field, value uint32, body ...filter) filter {
	return branch(unix.BPF_JEQ, field, value, slices.Concat(body...))
}

// whenSet runs body if the field has any of these bits.
func whenSet(field, bits uint32, body filter) filter { return branch(unix.BPF_JSET, field, bits, body) }

func branch(test uint16, field, operand uint32, body filter) filter {
	return append(filter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: field},
		{Code: unix.BPF_JMP | test, K: operand, Jf: uint8(len(body))},
	}, body...)
}
