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
	"slices"
	"strconv"
	"syscall"
)

// The descriptors that a helper is given.
const (
	requestFD = 3 + iota
	replyFD
	fileFD
	// The rest are only for nsenter: the program, and then the namespaces to join.
	programFD
)

// Setting is where a helper starts.
type Setting struct {
	Sys *syscall.SysProcAttr
	// Join has namespaces of another process. Joining takes a process with one thread, which no Go
	// program is, so the helper then starts by way of nsenter.
	Join []Namespace
}

// Namespace is an open file from /proc/PID/ns, with its name there.
type Namespace struct {
	Name string
	File *os.File
}

// Nsenter returns the path of that program, or "" if it is not installed.
func Nsenter() string {
	for _, path := range []string{"/usr/bin/nsenter", "/bin/nsenter"} {
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return ""
}

// start runs this program with a helper's name as its only word, or by way of nsenter as its only argument.
func (s Setting) start(name string, files []*os.File) (*os.Process, error) {
	self, err := executable()
	if err != nil {
		return nil, err
	}
	if len(s.Join) == 0 {
		return os.StartProcess(self, []string{name}, &os.ProcAttr{Files: files, Sys: s.Sys})
	}
	program, err := os.Open(self)
	if err != nil {
		return nil, err
	}
	defer program.Close()
	files = append(files, program)
	args := []string{"nsenter", "--preserve-credentials"}
	for _, namespace := range s.Join {
		args = append(args, "--"+namespace.Name+"="+descriptorPath(len(files)))
		files = append(files, namespace.File)
	}
	args = append(args, descriptorPath(programFD), name)
	return os.StartProcess(Nsenter(), args, &os.ProcAttr{Files: files, Sys: s.Sys})
}

func descriptorPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// Start runs the helper called name, hands it request and file, and waits until it is ready,
// has executed another program or has died. After an error the helper is gone, and was never
// ready. Otherwise the caller reaps the process.
func Start[Request any](name string, request Request, file *os.File, setting Setting) (*os.Process, error) {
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

	process, err := setting.start(name, []*os.File{null, null, null, requestR, replyW, file})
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
	if !slices.Equal(os.Args, []string{name}) && !slices.Equal(os.Args, []string{descriptorPath(programFD), name}) {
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
