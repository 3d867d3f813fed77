package snapshot

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

const (
	ignoreFile    = ".gitignore"
	stagingPrefix = ".reckon-staging-"
)

// reserved reports whether a name is never part of a snapshot.
func reserved(name string) bool {
	return strings.EqualFold(name, ".git") || strings.HasPrefix(name, stagingPrefix)
}

// A rule is one line of a .gitignore file.
type rule struct {
	dir      string // the file's directory: empty, or ending in a slash
	glob     string
	literal  string // text that every match contains, which rules out most names cheaply
	negated  bool
	dirsOnly bool
	anchored bool // it is matched against the path below dir, not the name
}

// rules are those in force in one directory, weakest first.
type rules []rule

// toGlob escapes braces, which are plain characters to git, and keeps what is escaped already.
var toGlob = strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, `{`, `\{`, `}`, `\}`)

// with returns the rules extended by the .gitignore file in dir.
func (rs rules) with(dir, content string) rules {
	rs = slices.Clip(rs)
	for line := range strings.Lines(strings.TrimPrefix(content, "\ufeff")) {
		line = strings.TrimRight(line, "\r\n")
		glob := strings.TrimRight(line, " ")
		if strings.HasSuffix(glob, `\`) && glob != line {
			glob += " "
		}
		if glob == "" || glob[0] == '#' {
			continue
		}
		r := rule{dir: dir}
		glob, r.negated = strings.CutPrefix(glob, "!")
		glob, r.dirsOnly = strings.CutSuffix(glob, "/")
		r.anchored = strings.Contains(glob, "/")
		if strings.HasSuffix(glob, "/**") {
			glob += "/*" // what is inside, and not the directory itself
		}
		r.glob = toGlob.Replace(strings.TrimPrefix(glob, "/"))
		r.literal = strings.TrimLeft(r.glob, "*?/")
		if end := strings.IndexAny(r.literal, `*?[\/`); end >= 0 {
			r.literal = r.literal[:end]
		}
		if doublestar.ValidatePattern(r.glob) {
			rs = append(rs, r)
		}
	}
	return rs
}

func (rs rules) exclude(dir, name string, isDir bool) bool {
	for _, r := range slices.Backward(rs) {
		if r.dirsOnly && !isDir {
			continue
		}
		subject := name
		if r.anchored {
			subject = dir[len(r.dir):] + name
		}
		if strings.Contains(subject, r.literal) && doublestar.MatchUnvalidated(r.glob, subject) {
			return !r.negated
		}
	}
	return false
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

// exclude reports whether a file, or a directory above it, is ignored.
func (files ignoreFiles) exclude(filePath string) bool {
	var rs rules
	dir := ""
	for name := range strings.SplitSeq(filePath, "/") {
		if rs = rs.with(dir, files[dir]); rs.exclude(dir, name, dir+name != filePath) {
			return true
		}
		dir += name + "/"
	}
	return false
}
