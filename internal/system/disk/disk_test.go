package disk

import (
	"errors"
	"io/fs"
	"syscall"
	"testing"
	"testing/synctest"
)

func TestOnlyAFullDiskIsWaitedForAndNotForEver(t *testing.T) {
	for _, c := range []struct {
		cause    error
		failures int
		want     error
	}{
		{syscall.ENOSPC, 50, nil},
		{syscall.EDQUOT, 50, nil},
		{syscall.ENOSPC, 1 << 30, syscall.ENOSPC},
		{syscall.EACCES, 1, syscall.EACCES},
	} {
		synctest.Test(t, func(t *testing.T) {
			tries := 0
			err := AwaitRoom(t.Context(), func() error {
				tries++
				if tries > c.failures {
					return nil
				}
				return &fs.PathError{Op: "write", Path: "file", Err: c.cause}
			})
			if !errors.Is(err, c.want) {
				t.Errorf("%v %d times: got %v, want %v", c.cause, c.failures, err, c.want)
			}
		})
	}
}
