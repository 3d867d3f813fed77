package e2b

import (
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

// statusKept is how long envd remembers how a process ended.
const statusKept = 30 * time.Second

type processConfig struct {
	Cmd  string            `json:"cmd"`
	Args []string          `json:"args,omitempty"`
	Envs map[string]string `json:"envs,omitempty"`
	Cwd  string            `json:"cwd,omitempty"`
}

type process struct {
	PID    int           `json:"pid"`
	Tag    string        `json:"tag,omitempty"`
	Config processConfig `json:"config"`

	cmd     *exec.Cmd
	stdin   io.WriteCloser // nil if the process has none
	outputs [2]io.ReadCloser
	// ended is closed once end and endedAt are set.
	ended   chan struct{}
	end     endEvent
	endedAt time.Time

	mu       sync.Mutex
	watchers []watcher
}

type watcher struct {
	data chan dataEvent
	gone <-chan struct{}
}

// spawn starts a process that no request can take with it. Nobody reads its output until watch.
func (box *sandbox) spawn(config processConfig, tag string, stdin bool) (p *process, err error) {
	cmd := exec.Command("/bin/sh", append([]string{"-c", `exec "$@"`, "sh", config.Cmd}, config.Args...)...)
	cmd.Dir = box.locate(config.Cwd)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + box.Home, "USER=user", "LOGNAME=user", box.mark()}
	for _, variables := range []map[string]string{box.env, config.Envs} {
		for name, value := range variables {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	// The group is never signalled. It keeps a script's "kill 0" away from the test.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	p = &process{Tag: tag, Config: config, cmd: cmd, ended: make(chan struct{})}
	if stdin {
		p.stdin, err = cmd.StdinPipe()
		if err != nil {
			return nil, err
		}
	}
	p.outputs[0], err = cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	p.outputs[1], err = cmd.StderrPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p.PID = cmd.Process.Pid
	box.processes = append(box.processes, p)
	return p, nil
}

// watch reports the end only once both pipes have closed, so a child that holds one delays it.
func (p *process) watch(killAfter time.Duration) {
	if killAfter > 0 {
		defer time.AfterFunc(killAfter, func() { p.signal(syscall.SIGKILL) }).Stop()
	}
	var pumps sync.WaitGroup
	pumps.Go(func() { p.pump(p.outputs[0], func(b []byte) dataEvent { return dataEvent{Stdout: b} }) })
	pumps.Go(func() { p.pump(p.outputs[1], func(b []byte) dataEvent { return dataEvent{Stderr: b} }) })
	pumps.Wait()
	if err := p.cmd.Wait(); err != nil {
		p.end.Error = err.Error()
	}
	state := p.cmd.ProcessState
	p.end.ExitCode = state.ExitCode()
	p.end.Exited = state.Exited()
	p.end.Status = state.String()
	p.endedAt = time.Now()
	close(p.ended)
}

// pump throws away what it reads while nobody is attached.
func (p *process) pump(pipe io.Reader, wrap func([]byte) dataEvent) {
	for {
		chunk := make([]byte, 32<<10)
		n, err := pipe.Read(chunk)
		if err != nil {
			return
		}
		p.mu.Lock()
		watchers := p.watchers
		p.mu.Unlock()
		for _, w := range watchers {
			select {
			case w.data <- wrap(chunk[:n]):
			case <-w.gone:
			}
		}
	}
}

func (p *process) attach(gone <-chan struct{}) <-chan dataEvent {
	p.mu.Lock()
	defer p.mu.Unlock()
	w := watcher{data: make(chan dataEvent), gone: gone}
	p.watchers = append(p.watchers, w)
	return w.data
}

// signal reaches the one process, not its children, and ends the wait for its pipes.
func (p *process) signal(sig syscall.Signal) {
	_ = p.cmd.Process.Signal(sig) // It may have ended.
	for _, pipe := range p.outputs {
		_ = pipe.Close()
	}
}

func (p *process) alive() bool {
	select {
	case <-p.ended:
		return false
	default:
		return true
	}
}

type selector struct {
	PID int
	Tag string
}

// lookUp has envd's fault: a search by tag gives up at the first live process with another tag.
func (box *sandbox) lookUp(want selector) *process {
	for _, p := range box.processes {
		switch {
		case !p.alive() && time.Since(p.endedAt) > statusKept:
		case p.PID == want.PID, want.Tag != "" && p.Tag == want.Tag:
			return p
		case want.Tag != "" && p.Tag != "" && p.alive():
			return nil
		}
	}
	return nil
}
