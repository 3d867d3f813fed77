package files

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"syscall"
	"time"

	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/workspace"
)

// adviceTimeout bounds the looking around that a failed call pays for.
const adviceTimeout = 3 * time.Second

// pathKind is what a tool's path argument must name.
type pathKind int

const (
	eitherKind pathKind = iota
	fileKind
	directoryKind
)

// advise adds what to do next to an error that a call's path caused, and returns any other as it
// is. A weak model that hears only what is wrong makes the same call again.
func advise(ctx context.Context, call tools.Call, want pathKind, failure error) error {
	var in struct {
		Path string `json:"path"`
	}
	_ = json.Unmarshal(call.Arguments, &in) // they have passed the schema
	ctx, cancel := context.WithTimeout(ctx, adviceTimeout)
	defer cancel()

	a := adviser{call: call, asked: in.Path}
	switch {
	case errors.Is(failure, workspace.ErrOutside):
		return a.outside(ctx, failure)
	case errors.Is(failure, fs.ErrNotExist), errors.Is(failure, syscall.ENOTDIR) && !a.exists(ctx):
		return a.missing(ctx, failure)
	case errors.Is(failure, workspace.ErrReadOnly):
		return fmt.Errorf("%w; change only the paths that your instructions allow, and say what you could not do", failure)
	case errors.Is(failure, workspace.ErrTooLarge):
		return fmt.Errorf("%w; only a command can work on it", failure)
	case want != eitherKind:
		return a.wrongKind(ctx, want, failure)
	}
	return failure
}

// adviser looks around the path of a call that failed.
type adviser struct {
	call tools.Call
	// asked is the path as the model wrote it.
	asked string
}

// stat describes what name leads to, under its resolved path.
func (a adviser) stat(ctx context.Context, name string) (workspace.Entry, error) {
	resolved, err := locate(ctx, a.call.Files, name)
	if err != nil {
		return workspace.Entry{}, err
	}
	return a.call.Files.Stat(ctx, resolved)
}

func (a adviser) exists(ctx context.Context) bool {
	_, err := a.stat(ctx, a.asked)
	return err == nil
}

func (a adviser) outside(ctx context.Context, failure error) error {
	// A path that is well written can leave only through a link. If it stays, a glob was at fault.
	_, miswritten := workspace.Clean(a.call.Files.Root(), a.asked)
	_, err := locate(ctx, a.call.Files, a.asked)
	if miswritten == nil && errors.Is(err, workspace.ErrOutside) {
		return fmt.Errorf("%w, since a symbolic link on it points outside%s", failure, a.contents(ctx, "."))
	}
	return fmt.Errorf("%w; write it relative to the workspace's root, with no leading / or ..%s", failure, a.alternatives(ctx, "."))
}

func (a adviser) missing(ctx context.Context, failure error) error {
	name, err := workspace.Clean(a.call.Files.Root(), a.asked)
	for err == nil && name != "." && ctx.Err() == nil {
		name = path.Dir(name)
		above, absent := a.stat(ctx, name)
		switch {
		case absent != nil:
		case above.Mode.IsDir():
			return fmt.Errorf("%w%s", failure, a.alternatives(ctx, above.Path))
		default:
			return fmt.Errorf("%w; %s is a file, so nothing can be below it", failure, name)
		}
	}
	return failure
}

// wrongKind replaces the error, whose words differ between this host and a sandbox.
func (a adviser) wrongKind(ctx context.Context, want pathKind, failure error) error {
	entry, err := a.stat(ctx, a.asked)
	switch {
	case err != nil, workspace.InGit(entry.Path):
		return failure
	case want == fileKind && entry.Mode.IsDir():
		return fmt.Errorf("%s is a directory, so name a file in it%s", entry.Path, a.contents(ctx, entry.Path))
	case want == directoryKind && entry.Mode.IsRegular():
		return fmt.Errorf("%s is a file, not a directory; use read_file", entry.Path)
	}
	return failure
}
