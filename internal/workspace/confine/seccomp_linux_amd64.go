package confine

import "golang.org/x/sys/unix"

// These are the calls that newer architectures have left out.
var oldMetadataCalls = []uint32{unix.SYS_CHMOD, unix.SYS_CHOWN, unix.SYS_LCHOWN, unix.SYS_UTIME, unix.SYS_UTIMES, unix.SYS_FUTIMESAT}

var oldOpenCalls = []uint32{unix.SYS_OPEN}
