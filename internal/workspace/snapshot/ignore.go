package snapshot

import (
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"github.com/reckon/reckon/internal/workspace/gitignore"
)

const (
	ignoreFile    = gitignore.FileName
	stagingPrefix = ".reckon-staging-"
)

// reserved reports whether a name is never part of a snapshot.
func reserved(name string) bool {
	return strings.EqualFold(name, ".git") || strings.HasPrefix(name, stagingPrefix)
}

// ignoreFiles holds the .gitignore files of a snapshot, by directory.
type ignoreFiles map[string]string

func (v *Vault) ignoreFiles(id string) (ignoreFiles, error) {
	all, err := v.appendDiff(nil, "", entry{}, entry{kind: directory, id: id})
	if err != nil {
		return nil, err
	}
	files := ignoreFiles{}
	for _, c := range all {
		if dir, name := path.Split(c.path); name == ignoreFile && c.to.kind == file {
			content, err := v.content(c.to)
			if err != nil {
				return nil, err
			}
			files[dir] = string(content)
		}
	}
	return files, nil
}

// extend adds a directory's own rules: those in files, unless that is nil, and else those that
// read finds on disk.
func (files ignoreFiles) extend(inherited *gitignore.Rules, dir string, onDisk bool, read func() string) (*gitignore.Rules, error) {
	if content, ok := files[dir]; ok || !onDisk {
		return withRules(inherited, dir, content)
	}
	rs, err := withRules(inherited, dir, read())
	// One that excludes itself is in no snapshot, so it counts even against a snapshot's rules.
	if files == nil || err == nil && rs.Lists(dir+ignoreFile, false) {
		return rs, err
	}
	// A file over the limits is passed over here too, so that a rewind can remove it.
	return inherited, nil
}

// withRules extends rules by the .gitignore file in dir. It refuses rules that are over a
// limit: without them, a snapshot would hold what was meant to stay out.
func withRules(rules *gitignore.Rules, dir, content string) (*gitignore.Rules, error) {
	extended, err := rules.With(dir, content)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrTooLarge, err)
	}
	return extended, nil
}

// readIgnoreFile returns a directory's .gitignore, cut just past the limit. As in git, a link or a
// file that cannot be read is empty.
func readIgnoreFile(dir *os.Root) string {
	info, err := dir.Lstat(ignoreFile)
	if err != nil || !info.Mode().IsRegular() {
		return ""
	}
	f, err := openFile(dir, ignoreFile)
	if err != nil {
		return ""
	}
	defer func() { _ = f.Close() }()
	content, err := io.ReadAll(io.LimitReader(f, gitignore.MaxFileBytes+1))
	if err != nil {
		return ""
	}
	return string(content)
}
