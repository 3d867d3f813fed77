package supervisor

import "os"

// bootID differs each time the machine starts. It is empty where the kernel does not say.
func bootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return string(id)
}
