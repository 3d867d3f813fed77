package job

import (
	"golang.org/x/sys/unix"
)

func machineMemory() int64 {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // It fails only at a bad address.
	return int64(info.Totalram) * int64(info.Unit)
}
