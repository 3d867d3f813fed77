package workspace

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"unicode"

	"golang.org/x/sys/unix"
	"golang.org/x/text/unicode/norm"

	"github.com/reckon/reckon/internal/text"
)

// Binding ties a path to one file in one place, and to its content.
//
// A write renames a new file over the old, and a pinned binding cannot follow it. So the writer
// seals the new file instead: an extended attribute holds a digest of Secret and that file's
// identity and content. The seal arrives with the rename, so no crash can part them. It is void on
// a copy, and after an edit in place.
type Binding struct {
	Path string   `json:"path"`
	File identity `json:"file"`
	// Digest is the file's SHA-256 at the start. A binding without one holds for any content.
	Digest string `json:"digest,omitempty"`
	// Ancestors holds the inodes from the root to the file's directory.
	Ancestors []uint64 `json:"ancestors"`
	Secret    string   `json:"secret"`
}

// identity tells files apart. It has more than the inode's number, which is reused, and leaves
// out the device's, which can change with a reboot.
type identity string

const sealAttribute = "user.reckon.seal"

var errUnbound = fmt.Errorf("%w: someone else has edited or replaced it, or a directory above it, since workspace.exact bound it, so this run cannot write it", ErrChanged)

func (l *Local) bind(name string, others []Binding) (Binding, error) {
	if err := portable(name); err != nil {
		return Binding{}, err
	}
	if slices.ContainsFunc(others, func(b Binding) bool { return strings.EqualFold(b.Path, name) }) {
		return Binding{}, errors.New("it is listed twice, perhaps in another case")
	}
	dir, err := l.enter(path.Dir(name), false)
	if err != nil {
		return Binding{}, err
	}
	defer dir.Close()
	file, info, err := dir.open(path.Base(name))
	if err != nil {
		return Binding{}, err
	}
	defer file.Close()
	if n := links(info); n != 1 {
		return Binding{}, fmt.Errorf("it has %d hard links, and must have one", n)
	}
	if _, err := readSeal(file); errors.Is(err, unix.ENOTSUP) {
		return Binding{}, errors.New("its file system has no extended attributes")
	}
	id, err := identify(file)
	if err != nil {
		return Binding{}, err
	}
	sum, _, err := digest(file)
	return Binding{Path: name, File: id, Digest: sum, Ancestors: dir.lineage, Secret: rand.Text()}, err
}

// verify returns an error unless file, in dir, is the bound file or one that it sealed, and its
// digest is still the same.
func (b *Binding) verify(dir *directory, file *os.File, info fs.FileInfo, digest string) error {
	id, err := identify(file)
	if err != nil {
		return err
	}
	if links(info) != 1 || !slices.Equal(dir.lineage, b.Ancestors) {
		return errUnbound
	}
	if id == b.File && (b.Digest == "" || b.Digest == digest) {
		return nil
	}
	if seal, err := readSeal(file); err != nil || seal != b.sealFor(id, digest) {
		return errUnbound
	}
	return nil
}

// seal marks file, which has this digest, as the bound file's successor.
func (b *Binding) seal(file *os.File, digest string) error {
	id, err := identify(file)
	if err != nil {
		return err
	}
	return os.NewSyscallError("fsetxattr", unix.Fsetxattr(int(file.Fd()), sealAttribute, []byte(b.sealFor(id, digest)), 0))
}

func (b *Binding) sealFor(id identity, digest string) string {
	if b.Digest == "" {
		digest = ""
	}
	return text.Digest(string(id) + b.Secret + digest)
}

func readSeal(file *os.File) (string, error) {
	var seal [64]byte
	n, err := unix.Fgetxattr(int(file.Fd()), sealAttribute, seal[:])
	return string(seal[:max(n, 0)]), err
}

func links(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Nlink) }

var deviceName = regexp.MustCompile(`(?i)^(con|prn|aux|nul|com\d|lpt\d)(\.|$)`)

// portable refuses a name that has another spelling here, or another meaning on some system.
func portable(name string) error {
	switch {
	case !fs.ValidPath(name) || !norm.NFC.IsNormalString(name):
		return errors.New("it must be a file's relative path, in NFC, with no empty, . or .. part")
	case InGit(name):
		return errGit
	case strings.ContainsAny(name, `\:*?"<>|`) || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }):
		return errors.New(`it must be printable, without any of \ : * ? " < > |`)
	}
	for part := range strings.SplitSeq(name, "/") {
		if strings.TrimRight(part, ". ") != part || deviceName.MatchString(part) {
			return fmt.Errorf("the name %q is not portable", part)
		}
	}
	return nil
}
