package snapshot

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// maxScriptBytes is the size of the largest script in which [Vault.CopyHome] changes paths.
const maxScriptBytes = 64 << 10

// CopyHome makes dest a copy of a home directory for commands, which shares no file with it. It
// follows no link, and leaves out what cannot be read. Links and executable scripts that name home
// name dest in the copy. The copy appears whole or not at all, and has the limits of [Vault.Copy].
// Nothing is done if dest exists, or if home does not.
func (v *Vault) CopyHome(ctx context.Context, home, dest string) error {
	if _, err := os.Lstat(dest); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	in, err := os.OpenRoot(home)
	if err != nil {
		return unlessMissing(err)
	}
	defer func() { _ = in.Close() }()
	// Counting first spares writing gigabytes only to remove them.
	if err := v.checkHomeSize(ctx, in); err != nil {
		return err
	}
	staging := filepath.Join(filepath.Dir(dest), stagingPrefix+filepath.Base(dest))
	if err := errors.Join(os.RemoveAll(staging), os.Mkdir(staging, 0o700)); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(staging) }()
	out, err := os.OpenRoot(staging)
	if err != nil {
		return err
	}
	defer func() { _ = out.Close() }()
	c := &copier{vault: v, root: home, dest: dest, out: out}
	if err := walkReadable(ctx, in, func(name string, info fs.FileInfo) error { return c.homeEntry(in, name, info) }); err != nil {
		return err
	}
	return os.Rename(staging, dest)
}

func (v *Vault) checkHomeSize(ctx context.Context, home *os.Root) error {
	var files, size int64
	return walkReadable(ctx, home, func(_ string, info fs.FileInfo) error {
		files++
		size += info.Size()
		return v.checkSize(files, size)
	})
}

// walkReadable passes over what may not be read, or has gone meanwhile.
func walkReadable(ctx context.Context, root *os.Root, visit func(string, fs.FileInfo) error) error {
	return walk(root, ".", func(name string, info fs.FileInfo) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		if info.IsDir() && !canList(root, name) {
			return fs.SkipDir
		}
		err := visit(name, info)
		if errors.Is(err, fs.ErrPermission) {
			return nil
		}
		return unlessMissing(err)
	})
}

func (c *copier) homeEntry(in *os.Root, name string, info fs.FileInfo) error {
	switch {
	case info.IsDir():
		return c.out.Mkdir(name, info.Mode().Perm()|0o700)
	case info.Mode()&fs.ModeSymlink != 0:
		return c.link(in, name, name)
	case !info.Mode().IsRegular():
		return nil
	}
	err := c.file(in, name, name, info)
	if err != nil || info.Mode()&0o100 == 0 || info.Size() > maxScriptBytes {
		return err
	}
	return c.moveScript(name, info.Mode().Perm())
}

// moveScript points a copied script at the copy. Installers write their interpreter's whole path.
func (c *copier) moveScript(name string, perm fs.FileMode) error {
	content, err := c.out.ReadFile(name)
	if err != nil || !bytes.HasPrefix(content, []byte("#!")) {
		return err
	}
	moved := strings.ReplaceAll(string(content), c.root+"/", c.dest+"/")
	if moved == string(content) {
		return nil
	}
	if err := c.out.Remove(name); err != nil { // it may be read-only
		return err
	}
	return c.out.WriteFile(name, []byte(moved), perm)
}
