package remote

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/workspace"
	"github.com/reckon/reckon/policy"
)

//go:embed scripts
var scripts embed.FS

// Each of these takes the workspace's root and the state directory, then its own arguments.
var (
	openScript      = load("open.sh")
	filesScript     = load("files.sh")
	surveyScript    = load("ignored.sh") + load("survey.sh") + filesScript
	gitScript       = load("git.sh")
	vaultScript     = load("ignored.sh") + load("vault.sh") + load("update.sh")
	probeScript     = load("probe.sh")
	jobScript       = load("tree.sh") + load("job.sh")
	superviseScript = load("tree.sh") + load("supervise.sh")
)

// confineScript is an argument of those that run commands.
var confineScript = load("confine.sh")

func load(name string) string {
	script, err := scripts.ReadFile("scripts/" + name)
	if err != nil {
		panic(err)
	}
	return string(script)
}

// maxScript keeps a script below the 128 KiB that Linux allows one argument.
const maxScript = 120 << 10

// bind fixes a script's arguments. It is the only way for outside text to get into a script, and
// it quotes all of it.
func (w *Workspace) bind(script string, args ...string) (string, error) {
	var b strings.Builder
	b.WriteString("set --")
	for _, arg := range append([]string{w.root, w.state}, args...) {
		if strings.ContainsRune(arg, 0) {
			return "", &refusal{errors.New("a path or a variable holds a NUL byte")}
		}
		b.WriteString(" " + policy.ShellQuote(arg))
	}
	b.WriteString("\nset -eu; root=$1 state=$2; shift 2\n" + script)
	if b.Len() > maxScript {
		return "", &refusal{fmt.Errorf("a path or the environment is too long: a script may have %d KiB", maxScript>>10)}
	}
	return b.String(), nil
}

// A refusal is an error after which nothing has changed, and nothing will.
type refusal struct{ error }

func (r *refusal) Unwrap() error { return r.error }

func (*refusal) Is(target error) bool { return target == workspace.ErrRefused }

func refused(err error) bool {
	_, ok := errors.AsType[*refusal](err)
	return ok
}

// exitRefused is the status of a script that refuses in its own words.
const exitRefused = 100

// reasons are the statuses of the other refusals.
var reasons = map[int]error{
	101: fs.ErrNotExist,
	102: workspace.ErrOutside,
	103: workspace.ErrChanged,
	104: fs.ErrPermission,
	105: errNoRoom,
}

// ErrUnreachable marks a script whose end was not seen. It may have run, or may yet.
var ErrUnreachable = errors.New("no answer from the sandbox")

// run runs a script once, and returns its standard output.
func (w *Workspace) run(ctx context.Context, script string, args ...string) ([]byte, error) {
	bound, err := w.bind(script, args...)
	if err != nil {
		return nil, err
	}
	result, err := w.sandbox.Run(ctx, bound)
	complaint := text.Line(string(result.Stderr), 500)
	switch status := result.ExitStatus; {
	case errors.Is(err, agent.ErrSandboxNotFound):
		return nil, err
	case err != nil:
		return nil, fmt.Errorf("%w: %w", ErrUnreachable, err)
	case status == 0:
		return result.Stdout, nil
	case status == exitRefused:
		return nil, &refusal{errors.New(complaint)}
	case reasons[status] != nil:
		return nil, &refusal{reasons[status]}
	default:
		return nil, fmt.Errorf("a script in the sandbox ended with status %d: %s", status, complaint)
	}
}
