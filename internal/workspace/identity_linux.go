package workspace

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

func identify(file *os.File) (identity, error) {
	var stat unix.Statx_t
	err := unix.Statx(int(file.Fd()), "", unix.AT_EMPTY_PATH, unix.STATX_INO|unix.STATX_BTIME, &stat)
	return identity(fmt.Sprintf("%d@%d.%09d", stat.Ino, stat.Btime.Sec, stat.Btime.Nsec)), os.NewSyscallError("statx", err)
}
