//go:build !linux

package job

// machineMemory is not needed where no limit can be kept.
func machineMemory() int64 { return 0 }
