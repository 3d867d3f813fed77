package config

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reckon/reckon/internal/text"
)

// DataDir makes the data directory if need be, and returns its path without links. An empty dir
// means the default.
func DataDir(dir string) (string, error) {
	dir = cmp.Or(dir, os.Getenv("RECKON_DATA_DIR"))
	if dir == "" {
		home, err := os.UserHomeDir()
		state := os.Getenv("XDG_STATE_HOME")
		if err != nil && state == "" {
			return "", fmt.Errorf("no data directory: %w; set RECKON_DATA_DIR", err)
		}
		dir = filepath.Join(cmp.Or(state, filepath.Join(home, ".local", "state")), "reckon")
	}
	dir, err := filepath.Abs(dir)
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return "", fmt.Errorf("data directory: %w", err)
	}
	return filepath.EvalSymlinks(dir)
}

// Area is a folder of the data directory.
type Area string

// The first four have a directory for each session.
const (
	Workspaces Area = "workspaces"
	Homes      Area = "homes"
	Jobs       Area = "jobs"
	Trails     Area = "trails"

	Copies       Area = "copies"
	Checkpoints  Area = "checkpoints"
	Effects      Area = "effects"
	Repositories Area = "repositories"
	SignIns      Area = "sign-ins"
	Workers      Area = "workers"
)

// SessionAreas have a directory for each session.
var SessionAreas = []Area{Workspaces, Homes, Jobs, Trails}

// Dir returns the path of an area, or of something in it.
func (c *Config) Dir(area Area, names ...string) string {
	return filepath.Join(c.DataDir, string(area), filepath.Join(names...))
}

// SessionDirs returns the directories that a session may have.
func (c *Config) SessionDirs(session string) []string {
	var dirs []string
	for _, area := range SessionAreas {
		dirs = append(dirs, c.Dir(area, session))
	}
	return dirs
}

// CopyDir returns where a child that writes has its copy of the workspace.
func (c *Config) CopyDir(childKey string) string { return c.Dir(Copies, text.Digest(childKey)[:24]) }

// RepositoryDir has the copies of what one tenant's credential could fetch.
func (c *Config) RepositoryDir(tenant string) string {
	return c.Dir(Repositories, text.Digest(tenant)[:16])
}

// StoreIsFile reports whether the store is SQLite's.
func (c *Config) StoreIsFile() bool { return !strings.Contains(c.Store, "://") }

// PrivateFiles are the worker's own that may lie outside its data directory.
func (c *Config) PrivateFiles() []string {
	var files []string
	if c.File != "" {
		files = append(files, c.File)
	}
	if c.StoreIsFile() {
		files = append(files, c.Store)
	}
	return files
}

// WrittenByRuns returns the directories in which a run may have made or changed anything.
func (c *Config) WrittenByRuns() []string {
	return slices.Concat(c.WorkspaceRoots, c.Commands.Write, []string{c.DataDir})
}
