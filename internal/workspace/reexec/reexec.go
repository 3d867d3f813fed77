// Package reexec starts the running binary again as a helper process. Helpers take over from an
// init function, so they work in any program that links them, tests included.
//
// Go initializes whichever ready package has the first import path, so a helper starts only after
// most of what sorts before its own imports. One that imports nothing later than
// golang.org/x/sys/unix with an init of its own starts in a few milliseconds. With path/filepath,
// regexp or a cgo library, it first waits for the protobuf registries of Temporal's server.
package reexec

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"runtime"
	"syscall"
)

// The descriptors that a helper is given.
const (
	requestFD = 3 + iota
	replyFD
	fileFD
)

// Start runs the helper called name, hands it request and file, and waits until it is ready,
// has executed another program or has died. After an error the helper is gone, and was never
// ready. Otherwise the caller reaps the process.
func Start[Request any](name string, request Request, file *os.File, sys *syscall.SysProcAttr) (*os.Process, error) {
	self, err := executable()
	if err != nil {
		return nil, err
	}
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer null.Close()
	requestR, requestW, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer requestW.Close()
	replyR, replyW, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, requestR.Close())
	}
	defer replyR.Close()

	files := []*os.File{null, null, null, requestR, replyW, file}
	process, err := os.StartProcess(self, []string{name}, &os.ProcAttr{Files: files, Sys: sys})
	_ = requestR.Close()
	_ = replyW.Close()
	if err != nil {
		return nil, err
	}
	// These fail only if the helper has died, which its exit status will show.
	_ = json.NewEncoder(requestW).Encode(request)
	if reason, _ := io.ReadAll(replyR); len(reason) > 0 {
		_, _ = process.Wait()
		return nil, errors.New(string(reason))
	}
	return process, nil
}

// Serve returns at once unless this process is the helper called name. Then it runs helper and
// exits. An error that helper returns before it calls ready goes back to [Start].
func Serve[Request any](name string, helper func(request Request, file *os.File, ready func()) error) {
	if len(os.Args) != 1 || os.Args[0] != name {
		return
	}
	for fd := requestFD; fd <= fileFD; fd++ {
		syscall.CloseOnExec(fd)
	}
	reply := os.NewFile(replyFD, "reply")
	var request Request
	err := json.NewDecoder(os.NewFile(requestFD, "request")).Decode(&request)
	if err == nil {
		file := os.NewFile(fileFD, "file")
		err = helper(request, file, func() { _ = reply.Close() })
		runtime.KeepAlive(file)
	}
	// os.Exit would linger for a second under the race detector.
	if err != nil {
		_, _ = reply.WriteString(err.Error())
		syscall.Exit(1)
	}
	syscall.Exit(0)
}

func executable() (string, error) {
	if runtime.GOOS == "linux" {
		// This is still the same program after an upgrade has replaced its file.
		return "/proc/self/exe", nil
	}
	return os.Executable()
}
