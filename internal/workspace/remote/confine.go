package remote

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// ErrCannotConfine means that the sandbox cannot hold commands to a write-set.
var ErrCannotConfine = errors.New("the sandbox needs util-linux's unshare and mount, and user namespaces")

// CheckConfinement tries whether jobs can be held to a write-set. Where they cannot, they fail
// without running. The sandbox remembers a success.
func (w *Workspace) CheckConfinement(ctx context.Context) error {
	_, err := w.repeat(ctx, probeScript, confineScript)
	if refused(err) {
		return fmt.Errorf("%w: %w", ErrCannotConfine, err)
	}
	return err
}

// ErrVoidEntry means that the workspace's files keep an entry of the write-set from allowing what it names.
var ErrVoidEntry = errors.New("workspace.writable")

// CheckWriteSet refuses the entries that [workspace.Bind] would, and a directory that lacks its slash.
func (w *Workspace) CheckWriteSet(ctx context.Context) error {
	if len(w.limits.Writable) == 0 {
		return nil
	}
	_, err := w.repeat(ctx, filesScript, append([]string{"entries", "."}, w.limits.Writable...)...)
	if refused(err) {
		return fmt.Errorf("%w: %w", ErrVoidEntry, err)
	}
	return err
}

// confinement returns the arguments that tell supervise.sh of the write-set. It leaves out an
// entry within another, for which a running job could swap a link while it is being mounted.
func (w *Workspace) confinement() []string {
	all := w.limits.Writable
	if all == nil {
		return []string{"", "0"}
	}
	outermost := slices.DeleteFunc(slices.Clone(all), func(entry string) bool {
		return slices.ContainsFunc(all, func(dir string) bool {
			return dir != entry && (dir == "./" || strings.HasSuffix(dir, "/") && strings.HasPrefix(entry, dir))
		})
	})
	return append([]string{confineScript, strconv.Itoa(len(outermost))}, outermost...)
}
