package confine

import (
	"syscall"
)

// ReapUntil collects this process's children as they end, adopted ones too, until pid does.
func ReapUntil(pid int) syscall.WaitStatus {
	for {
		var how syscall.WaitStatus
		if reaped, _ := syscall.Wait4(-1, &how, 0, nil); reaped == pid {
			return how
		}
	}
}
