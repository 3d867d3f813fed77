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
