package remote

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io/fs"
	"path"

	"github.com/reckon/reckon/internal/text"
)

// Change gives a path stored content, or makes it a link. With neither, it deletes the path.
type Change struct {
	Path    string
	Content string
	Perm    fs.FileMode
	Target  string
}

// Marks is what an update has left in the sandbox, by name.
type Marks map[string]bool

// Untouched reports whether there is proof that the update has changed nothing.
func (m Marks) Untouched() bool { return m["planned"] }

// Ended reports whether every change has been made.
func (m Marks) Ended() bool { return m["ended"] }

// Unmade reports whether there is proof that a path's change was never made.
func (m Marks) Unmade(path string) bool { return m.Untouched() || m[text.Digest(path)] }

// PlanUpdate begins the record of a change to many files.
func (w *Workspace) PlanUpdate(ctx context.Context, update string) error {
	_, err := w.repeat(ctx, vaultScript, "plan", text.Digest(update))
	return err
}

// SettleUpdate waits for an attempt that is under way, and bars those that have been staged from
// landing late. What it returns holds until the next [Workspace.Stage].
func (w *Workspace) SettleUpdate(ctx context.Context, update string) (Marks, error) {
	out, err := w.repeat(ctx, vaultScript, "settle", text.Digest(update))
	marks := Marks{}
	for _, name := range records(string(out)) {
		marks[name] = true
	}
	return marks, err
}

// ForgetUpdate bars an update's attempts as [Workspace.SettleUpdate] does, and frees its name for another.
func (w *Workspace) ForgetUpdate(ctx context.Context, update string) error {
	_, err := w.repeat(ctx, vaultScript, "forget", text.Digest(update))
	return err
}

// Stage does all of an update that is likely to fail, outside the workspace. It returns the ticket
// for [Workspace.Commit].
func (w *Workspace) Stage(ctx context.Context, update string, changes []Change) (ticket string, err error) {
	var list []byte
	for _, c := range changes {
		kind := "absent"
		switch {
		case c.Content != "":
			kind = "file"
		case c.Target != "":
			kind = "link"
		}
		list = fmt.Appendf(list, "%s\x00%o\x00%s\x00%s\x00./%s\x00", kind, c.Perm, c.Content+c.Target, text.Digest(c.Path), c.Path)
	}
	ticket = rand.Text()
	name := path.Join(w.state, "vault", "updates", text.Digest(update), "ticket."+ticket)
	if err := w.sandbox.WriteFile(ctx, name, bytes.NewReader(list)); err != nil {
		return "", err
	}
	_, err = w.run(ctx, vaultScript, "stage", text.Digest(update), ticket)
	return ticket, err
}

// Commit puts what was staged in place. After an error, [Workspace.SettleUpdate] says how far it got.
func (w *Workspace) Commit(ctx context.Context, update, ticket string) error {
	_, err := w.run(ctx, vaultScript, "commit", text.Digest(update), ticket)
	return err
}
