package job

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/reckon/reckon/internal/workspace/confine"
)

// hostVariable makes a test process stand in for another host: "VERSION NAMESPACES", as in "4 refused".
const hostVariable = "RECKON_TEST_HOST"

func TestMain(m *testing.M) {
	var version int
	var namespaces string
	if _, err := fmt.Sscan(os.Getenv(hostVariable), &version, &namespaces); err == nil {
		refuseCalls(version == 0, namespaces == "refused")
		// No filter can change the version that the kernel reports.
		examineHost = func() confine.Host {
			host := confine.Examine()
			host.Landlock = min(host.Landlock, max(version, 1))
			return host
		}
	}
	os.Exit(m.Run())
}

// refuseCalls takes Landlock or namespaces from this process and all that it starts, as a container's profile does.
func refuseCalls(landlock, namespaces bool) {
	const number, flags = 0, 16
	load := func(field uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: field}
	}
	fail := func(errno unix.Errno) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(errno)}
	}
	unless := func(test uint16, value uint32, skip uint8) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_JMP | test, K: value, Jf: skip}
	}
	program := []unix.SockFilter{load(number)}
	if landlock {
		program = append(program, unless(unix.BPF_JEQ, unix.SYS_LANDLOCK_CREATE_RULESET, 1), fail(unix.ENOSYS))
	}
	if namespaces {
		program = append(program,
			unless(unix.BPF_JEQ, unix.SYS_CLONE3, 1), fail(unix.ENOSYS),
			unless(unix.BPF_JEQ, unix.SYS_UNSHARE, 1), fail(unix.EPERM),
			unless(unix.BPF_JEQ, unix.SYS_CLONE, 3),
			load(flags), unless(unix.BPF_JSET, unix.CLONE_NEWUSER|unix.CLONE_NEWNS|unix.CLONE_NEWNET|unix.CLONE_NEWPID, 1), fail(unix.EPERM))
	}
	program = append(program, unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW})
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	must(0, unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	header := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&header))); errno != 0 {
		panic(errno)
	}
}

// TestHostSays prints the guarantees, for the test below and for whoever tries another kernel.
func TestHostSays(t *testing.T) {
	offline := Guarantees(Config{})
	t.Logf("%+v: <%s>, and with the network <%s>", examineHost(), strings.Join(offline, " "), strings.Join(Guarantees(Config{Network: true}), " "))
	if confined := Unconfined(Config{}) == ""; confined != slices.Contains(offline, "files") {
		t.Errorf("confined: %t", confined)
	}
}

// The tests of the suite are those named Confined. Each checks a guarantee, or is skipped if the host says that it lacks it.
func TestSuiteHoldsOnEachKindOfHost(t *testing.T) {
	actual := confine.Examine()
	for _, c := range []struct {
		landlock         int
		namespaces, want string
	}{
		{9, "allowed", "<files network ports processes metadata limits scratch loopback sockets>, and with the network <files network ports processes metadata limits scratch loopback sockets>"},
		{4, "allowed", "<files network ports processes metadata limits scratch loopback sockets>, and with the network <files network ports processes metadata limits scratch loopback>"},
		{1, "allowed", "<files network ports processes metadata limits scratch loopback sockets>, and with the network <files network processes metadata limits scratch loopback>"},
		{0, "allowed", "<files network ports processes metadata limits scratch loopback sockets>, and with the network <files network processes metadata limits scratch loopback>"},
		{9, "refused", "<files network ports processes limits sockets>, and with the network <files network ports processes limits loopback sockets>"},
		{4, "refused", "<files network ports limits>, and with the network <files network ports limits loopback>"},
		{1, "refused", "<files network ports limits>, and with the network <files network limits loopback>"},
		{0, "refused", "<limits>, and with the network <limits>"},
	} {
		for _, user := range []string{"root", "ordinary"} {
			t.Run(fmt.Sprintf("Landlock %d, namespaces %s, %s", c.landlock, c.namespaces, user), func(t *testing.T) {
				t.Parallel()
				isRoot := os.Geteuid() == 0
				if actual.Landlock < c.landlock || c.namespaces == "allowed" && !actual.Mounts || user == "root" && !isRoot {
					t.Skipf("this host, %+v, cannot stand in for that one", actual)
				}
				suite := exec.Command("/proc/self/exe", "-test.v", "-test.run=^Test(Confined|HostSays|NothingOutlives)")
				suite.Dir = "/"
				suite.Env = []string{"PATH=/usr/bin:/bin", "GORACE=atexit_sleep_ms=0", fmt.Sprintf("%s=%d %s", hostVariable, c.landlock, c.namespaces)}
				if isRoot && user == "ordinary" {
					suite.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
				}
				output, err := suite.CombinedOutput()
				if err == nil && user == "ordinary" && c.namespaces == "allowed" && strings.Contains(string(output), "Mounts:false") {
					t.Skip("this host allows namespaces only to root")
				}
				if err != nil || !strings.Contains(string(output), c.want) {
					t.Errorf("%v; want the guarantees %s\n%s", err, c.want, output)
				}
			})
		}
	}
}
