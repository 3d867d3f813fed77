package prompt

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/reckon/reckon/internal/workspace"
)

const (
	maxSkills     = 100
	maxSkillDirs  = 1000
	maxSkillDepth = 4
)

// SkillSource is a directory of skills. It need not exist.
type SkillSource struct {
	Files workspace.Files
	// Dir is relative to the root of Files, such as ".agents/skills" or ".".
	Dir string
}

// FindSkills returns the sources' skills in order of name. Of two with one name, that of the
// earlier source wins. A warning names each file that was skipped or bends the format, and
// each limit that was reached. An error means that a source could not be reached.
func FindSkills(ctx context.Context, sources ...SkillSource) (skills []Skill, warnings []string, err error) {
	var scan skillScan
	for _, source := range sources {
		if err := scan.visit(ctx, source.Files, path.Clean(source.Dir), 0); errors.Is(err, errScanLimit) {
			scan.warn(source.Files, source.Dir, err.Error())
			break
		} else if err != nil {
			return nil, nil, fmt.Errorf("find skills in %s: %w", source.Dir, err)
		}
	}
	slices.SortFunc(scan.skills, func(a, b Skill) int { return strings.Compare(a.Name, b.Name) })
	return scan.skills, scan.warnings, nil
}

var errScanLimit = fmt.Errorf("the search stopped at its limit of %d skills or %d directories", maxSkills, maxSkillDirs)

type skillScan struct {
	skills   []Skill
	warnings []string
	dirs     int
}

func (s *skillScan) warn(files workspace.Files, name, warning string) {
	s.warnings = append(s.warnings, path.Join(files.Root(), name)+": "+warning)
}

// skip turns the fault of one file into a warning.
func (s *skillScan) skip(files workspace.Files, name string, err error) error {
	if !skippable(err) {
		return err
	}
	if !errors.Is(err, fs.ErrNotExist) {
		s.warn(files, name, "skipped: "+err.Error())
	}
	return nil
}

func (s *skillScan) visit(ctx context.Context, files workspace.Files, dir string, depth int) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	s.dirs++
	if s.dirs > maxSkillDirs {
		return errScanLimit
	}
	entries, err := listThroughLinks(ctx, files, dir)
	if err != nil {
		return s.skip(files, dir, err)
	}
	if i := slices.IndexFunc(entries, func(e workspace.Entry) bool { return strings.EqualFold(path.Base(e.Path), "SKILL.md") }); i >= 0 {
		return s.load(ctx, files, path.Join(dir, path.Base(entries[i].Path)))
	}
	for _, entry := range entries {
		name := path.Base(entry.Path)
		if depth == maxSkillDepth || entry.Mode&(fs.ModeDir|fs.ModeSymlink) == 0 || name == ".git" || name == "node_modules" {
			continue
		}
		if err := s.visit(ctx, files, path.Join(dir, name), depth+1); err != nil {
			return err
		}
	}
	return nil
}

// listThroughLinks returns no entries for what is not a directory.
func listThroughLinks(ctx context.Context, files workspace.Files, dir string) ([]workspace.Entry, error) {
	dir, err := files.Resolve(ctx, dir)
	if err != nil {
		return nil, err
	}
	if entry, err := files.Stat(ctx, dir); err != nil || !entry.Mode.IsDir() {
		return nil, err
	}
	return files.List(ctx, dir)
}

func (s *skillScan) load(ctx context.Context, files workspace.Files, file string) error {
	if len(s.skills) == maxSkills {
		return errScanLimit
	}
	content, whole, err := readText(ctx, files, file, maxSkillBytes)
	if err != nil {
		return s.skip(files, file, err)
	}
	skill, warning, err := parseSkill(content, path.Join(files.Root(), path.Dir(file)))
	switch {
	case !whole:
		warning = fmt.Sprintf("skipped: it is larger than %d bytes", maxSkillBytes)
	case err != nil:
		warning = "skipped: " + err.Error()
	case slices.ContainsFunc(s.skills, func(other Skill) bool { return strings.EqualFold(other.Name, skill.Name) }):
		warning = fmt.Sprintf("skipped: an earlier skill is named %q", skill.Name)
	default:
		s.skills = append(s.skills, skill)
	}
	if warning != "" {
		s.warn(files, file, warning)
	}
	return nil
}
