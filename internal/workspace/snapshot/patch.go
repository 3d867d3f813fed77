package snapshot

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1" //nolint:gosec // git names blobs by SHA-1
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

// Patch returns the difference between two snapshots in the form that git apply takes. Of a
// file's mode it carries only the executable bit. Skipped files are named in opening comments.
func (v *Vault) Patch(from, to string) ([]byte, error) {
	changes, err := v.edits(from, to)
	if err != nil {
		return nil, err
	}
	return patchOf(changes, v.content)
}

func patchOf(changes []change, content func(entry) ([]byte, error)) ([]byte, error) {
	var patch bytes.Buffer
	for _, c := range changes {
		if c.skipped() {
			fmt.Fprintf(&patch, "# left out, as over %d MiB or unreadable: %s\n", MaxFileBytes>>20, quote(c.path))
		}
	}
	for _, c := range withoutSkipped(changes) {
		steps := []change{c}
		if c.from.kind != c.to.kind && c.from.kind != absent && c.to.kind != absent {
			steps = []change{{c.path, c.from, entry{}}, {c.path, entry{}, c.to}}
		}
		for _, step := range steps {
			if err := writeChange(&patch, step, content); err != nil {
				return nil, err
			}
		}
		if patch.Len() > MaxPatchBytes {
			return nil, fmt.Errorf("the patch is %w: over %d MiB", ErrTooLarge, MaxPatchBytes>>20)
		}
	}
	return patch.Bytes(), nil
}

func writeChange(w *bytes.Buffer, c change, content func(entry) ([]byte, error)) error {
	if c.from.id == c.to.id && c.from.gitMode() == c.to.gitMode() {
		return nil
	}
	before, err := content(c.from)
	if err != nil {
		return err
	}
	after, err := content(c.to)
	if err != nil {
		return err
	}
	oldName := quote("a/" + c.path)
	newName := quote("b/" + c.path)
	fmt.Fprintf(w, "diff --git %s %s\n", oldName, newName)
	sameMode := ""
	switch {
	case c.from.kind == absent:
		oldName = "/dev/null"
		fmt.Fprintf(w, "new file mode %s\n", c.to.gitMode())
	case c.to.kind == absent:
		newName = "/dev/null"
		fmt.Fprintf(w, "deleted file mode %s\n", c.from.gitMode())
	case c.from.gitMode() != c.to.gitMode():
		fmt.Fprintf(w, "old mode %s\nnew mode %s\n", c.from.gitMode(), c.to.gitMode())
	default:
		sameMode = " " + c.to.gitMode()
	}
	if c.from.id == c.to.id {
		return nil
	}
	fmt.Fprintf(w, "index %x..%x%s\n", gitID(c.from, before), gitID(c.to, after), sameMode)
	if isBinary(before) || isBinary(after) {
		w.WriteString("GIT binary patch\n")
		writeLiteral(w, after)
		writeLiteral(w, before) // for git apply --reverse
		return nil
	}
	unified, err := udiff.ToUnified(oldName, newName, string(before), udiff.Lines(string(before), string(after)), udiff.DefaultContextLines)
	w.WriteString(unified)
	return err
}

func isBinary(content []byte) bool { return bytes.IndexByte(content, 0) >= 0 }

func (e entry) gitMode() string {
	switch {
	case e.kind == link:
		return "120000"
	case e.perm&0o100 != 0:
		return "100755"
	}
	return "100644"
}

func gitID(e entry, content []byte) [sha1.Size]byte {
	if e.kind == absent {
		return [sha1.Size]byte{}
	}
	return sha1.Sum(append(fmt.Appendf(nil, "blob %d\x00", len(content)), content...)) //nolint:gosec // as git does
}

// quote writes a name in git's C style, if it needs that.
func quote(name string) string {
	var quoted []byte
	for _, b := range []byte(name) {
		switch {
		case b == '"' || b == '\\':
			quoted = append(quoted, '\\', b)
		case b < ' ' || b > '~':
			quoted = fmt.Appendf(quoted, `\%03o`, b)
		default:
			quoted = append(quoted, b)
		}
	}
	if len(quoted) == len(name) && !strings.Contains(name, " ") {
		return name
	}
	return `"` + string(quoted) + `"`
}

const (
	// base85 is the alphabet of git, which differs from that of Ascii85.
	base85 = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"
	// lineLengths holds the letter that opens a line of 1, 2, ... bytes.
	lineLengths = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
)

// writeLiteral writes one half of a binary patch: the whole content, deflated, in base 85.
func writeLiteral(w *bytes.Buffer, content []byte) {
	var deflated bytes.Buffer
	z := zlib.NewWriter(&deflated)
	_, _ = z.Write(content) // a Buffer does not fail
	_ = z.Close()
	fmt.Fprintf(w, "literal %d\n", len(content))
	for line := range slices.Chunk(deflated.Bytes(), len(lineLengths)) {
		w.WriteByte(lineLengths[len(line)-1])
		for group := range slices.Chunk(line, 4) {
			var padded [4]byte
			var digits [5]byte
			copy(padded[:], group)
			n := binary.BigEndian.Uint32(padded[:])
			for i := range digits {
				digits[4-i], n = base85[n%85], n/85
			}
			w.Write(digits[:])
		}
		w.WriteByte('\n')
	}
	w.WriteByte('\n')
}
