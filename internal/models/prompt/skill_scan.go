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
	// IsWorkspace is set if Files is the run's workspace.
	IsWorkspace bool
	// Follow, if set, opens the directory behind a link that leads out of Files, given its absolute path.
	Follow func(link string) (workspace.Files, error)
}

// FindSkills returns the sources' skills in order of name. Of two with one name, that of the
// earlier source wins. A warning names each file that was skipped or bends the format, and
// each limit that was reached. An error means that a source could not be reached.
func FindSkills(ctx context.Context, sources ...SkillSource) (skills []Skill, warnings []string, err error) {
	var scan skillScan
	for _, source := range sources {
		if err := scan.visit(ctx, source, path.Clean(source.Dir), 0); errors.Is(err, errScanLimit) {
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

func (s *skillScan) visit(ctx context.Context, source SkillSource, dir string, depth int) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	s.dirs++
	if s.dirs > maxSkillDirs {
		return errScanLimit
	}
	resolved, err := source.Files.Resolve(ctx, dir)
	if errors.Is(err, workspace.ErrOutside) && source.Follow != nil {
		return s.follow(ctx, source, dir, depth)
	}
	var entries []workspace.Entry
	if err == nil {
		entries, err = listIfDir(ctx, source.Files, resolved)
	}
	if err != nil {
		return s.skip(source.Files, dir, err)
	}
	if i := slices.IndexFunc(entries, func(e workspace.Entry) bool { return strings.EqualFold(path.Base(e.Path), "SKILL.md") }); i >= 0 {
		return s.load(ctx, source, path.Join(dir, path.Base(entries[i].Path)), resolved)
	}
	for _, entry := range entries {
		name := path.Base(entry.Path)
		if depth == maxSkillDepth || entry.Mode&(fs.ModeDir|fs.ModeSymlink) == 0 || name == ".git" || name == "node_modules" {
			continue
		}
		if err := s.visit(ctx, source, path.Join(dir, name), depth+1); err != nil {
			return err
		}
	}
	return nil
}

// follow goes on with the search behind a link that leads out of the source.
func (s *skillScan) follow(ctx context.Context, source SkillSource, link string, depth int) error {
	behind, err := source.Follow(path.Join(source.Files.Root(), link))
	if err != nil {
		s.warn(source.Files, link, "skipped: "+err.Error())
		return nil
	}
	source.Files = behind
	return s.visit(ctx, source, ".", depth)
}

// listIfDir returns no entries for what is not a directory.
func listIfDir(ctx context.Context, files workspace.Files, dir string) ([]workspace.Entry, error) {
	if entry, err := files.Stat(ctx, dir); err != nil || !entry.Mode.IsDir() {
		return nil, err
	}
	return files.List(ctx, dir)
}

// load takes the path by which the file was found, and its directory with the links resolved.
func (s *skillScan) load(ctx context.Context, source SkillSource, file, dir string) error {
	files := source.Files
	if len(s.skills) == maxSkills {
		return errScanLimit
	}
	content, whole, err := readText(ctx, files, file, maxSkillBytes)
	if err != nil {
		return s.skip(files, file, err)
	}
	skill, warning, err := parseSkill(content, path.Join(files.Root(), path.Dir(file)))
	skill.Dir = dir
	if !source.IsWorkspace {
		skill.Dir = path.Join(files.Root(), dir)
	}
	earlier := slices.IndexFunc(s.skills, func(other Skill) bool { return strings.EqualFold(other.Name, skill.Name) })
	switch {
	case !whole:
		warning = fmt.Sprintf("skipped: it is larger than %d bytes", maxSkillBytes)
	case err != nil:
		warning = "skipped: " + err.Error()
	case earlier < 0:
		s.skills = append(s.skills, skill)
	case s.skills[earlier].Description == skill.Description && s.skills[earlier].Body == skill.Body:
		return nil // projects link or copy a skill into each agent's directory
	default:
		warning = fmt.Sprintf("skipped: an earlier skill is named %q", skill.Name)
	}
	if warning != "" {
		s.warn(files, file, warning)
	}
	return nil
}
