package workspace

import (
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// identify uses both the time of birth and the handle, which holds the inode's generation,
// because some file systems lack one or the other.
func identify(file *os.File) (identity, error) {
	fd := int(file.Fd())
	var stat unix.Statx_t
	if err := unix.Statx(fd, "", unix.AT_EMPTY_PATH, unix.STATX_INO|unix.STATX_BTIME, &stat); err != nil {
		return "", os.NewSyscallError("statx", err)
	}
	id := fmt.Sprintf("%d@%d.%09d", stat.Ino, stat.Btime.Sec, stat.Btime.Nsec)
	if handle, _, err := unix.NameToHandleAt(fd, "", unix.AT_EMPTY_PATH); err == nil {
		id += fmt.Sprintf("/%x", handle.Bytes())
	}
	return identity(id), nil
}

func changeTime(stat *syscall.Stat_t) int64 { return stat.Ctim.Nano() }
