//go:build !linux || !(amd64 || arm64)

package confine

import (
	"errors"
	"os"
	"syscall"
)

const supported = false

// Examine finds nothing here.
func Examine() Host { return Host{} }

// OwnLoopback adds nothing here.
func (Host) OwnLoopback() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// RaiseLoopback always fails here.
func RaiseLoopback() error { return errors.New(Unsupported()) }

// Start always fails here.
func Start(Policy, Program, *os.File) (*os.Process, error) { return nil, errors.New(Unsupported()) }
