//go:build !linux

package supervisor

import "golang.org/x/sys/unix"

// bootID differs each time the machine starts. It is empty where the kernel does not say.
func bootID() string {
	id, _ := unix.Sysctl("kern.bootsessionuuid")
	return id
}
