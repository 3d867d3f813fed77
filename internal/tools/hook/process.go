package hook

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/system/outbound"
	"github.com/reckon/reckon/internal/text"
)

// blockStatus is the exit status by which a command blocks, with its reason on standard error.
const blockStatus = 2

// inherited is all that a command sees of the worker's environment, which holds keys.
var inherited = []string{"PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ", "TMPDIR"}

// process is a command hook. It runs unconfined, so it starts in the worker's directory and
// not in the workspace, where a relative path would find the model's files.
type process struct {
	script    string
	env       []string
	maxOutput int
}

func (p process) run(ctx context.Context, in agent.HookInput) (agent.HookOutput, error) {
	input, err := json.Marshal(newRequest(in))
	if err != nil {
		return agent.HookOutput{}, failed("its input does not encode: %v", err)
	}
	stdout, stderr, err := p.exchange(ctx, in, append(input, '\n'))
	var exit *exec.ExitError
	switch {
	case errors.Is(err, errEscaped):
		return agent.HookOutput{}, err
	case stdout.overflowed:
		return agent.HookOutput{}, failed("it printed more than %d bytes", p.maxOutput)
	case errors.As(err, &exit) && exit.ExitCode() == blockStatus:
		return agent.HookOutput{Block: true, Reason: stderr.text()}, nil
	case err != nil:
		return agent.HookOutput{}, failed("%s", strings.TrimSpace(fmt.Sprintf("%v\n%s", err, text.Tail(stderr.text(), 1024))))
	}
	return parseReply(in.Event, stdout.text())
}

var errEscaped = errors.New("it left a process running outside its process group")

// exchange runs the command until it exits or ctx ends, then kills its process group.
func (p process) exchange(ctx context.Context, in agent.HookInput, input []byte) (stdout, stderr *capture, err error) {
	ctx, abort := context.WithCancel(ctx)
	defer abort()
	stdout = &capture{limit: p.maxOutput, onOverflow: abort}
	stderr = &capture{limit: p.maxOutput, onOverflow: func() {}}

	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", p.script)
	cmd.Env = p.environment(in)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	// With pipes of our own, Wait returns when the shell does, whoever still holds them.
	feed, err := cmd.StdinPipe()
	if err != nil {
		return stdout, stderr, err
	}
	for stream, c := range map[*io.Writer]*capture{&cmd.Stdout: stdout, &cmd.Stderr: stderr} {
		*stream, err = c.open()
		if err != nil {
			break
		}
	}
	if err == nil {
		err = cmd.Start()
	}
	if err == nil {
		go func() {
			_, _ = io.Copy(feed, bytes.NewReader(input)) // a hook need not read its input
			_ = feed.Close()
		}()
		err = cmd.Wait()
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // fails if the group is already empty
	}
	if outEnded, errEnded := stdout.finish(), stderr.finish(); !outEnded || !errEnded {
		err = errEscaped
	}
	return stdout, stderr, err
}

func (p process) environment(in agent.HookInput) []string {
	env := []string{"RECKON_RUN_ID=" + in.RunID, "RECKON_PROJECT_DIR=" + in.Dir, "CLAUDE_PROJECT_DIR=" + in.Dir}
	for _, name := range slices.Concat(inherited, outbound.Variables()) {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return append(env, p.env...)
}
