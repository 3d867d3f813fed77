package workspace

import (
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

func identify(file *os.File) (identity, error) {
	var stat unix.Stat_t
	err := unix.Fstat(int(file.Fd()), &stat)
	return identity(fmt.Sprintf("%d@%d.%09d", stat.Ino, stat.Btim.Sec, stat.Btim.Nsec)), os.NewSyscallError("fstat", err)
}

func changeTime(stat *syscall.Stat_t) int64 { return stat.Ctimespec.Nano() }
