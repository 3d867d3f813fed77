package config_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/fake/expect"
)

func realTempDir(t *testing.T) string {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	expect.NoError(t, err)
	return dir
}

func TestDataDirIsTheFirstThatIsSetAndOnlyItsOwnerMayEnter(t *testing.T) {
	top := realTempDir(t)
	t.Chdir(top)
	for _, c := range []struct{ given, variable, state, want string }{
		{"given", "variable", top + "/state", "given"},
		{"", "variable", top + "/state", "variable"},
		{"", "", top + "/state", "state/reckon"},
		{"", "", "", "home/.local/state/reckon"},
	} {
		t.Setenv("HOME", top+"/home")
		t.Setenv("RECKON_DATA_DIR", c.variable)
		t.Setenv("XDG_STATE_HOME", c.state)
		dir, err := config.DataDir(c.given)
		expect.NoError(t, err)
		info, err := os.Stat(dir)
		expect.NoError(t, err)
		if dir != filepath.Join(top, c.want) || info.Mode().Perm() != 0o700 {
			t.Errorf("got %s with the mode %v, want %s", dir, info.Mode(), c.want)
		}
	}
}

func TestDataDirWithoutAHomeSaysWhatToSet(t *testing.T) {
	for _, name := range []string{"HOME", "RECKON_DATA_DIR", "XDG_STATE_HOME"} {
		t.Setenv(name, "")
	}
	t.Chdir(t.TempDir())
	if dir, err := config.DataDir(""); err == nil || !strings.Contains(err.Error(), "RECKON_DATA_DIR") {
		t.Errorf("got %q, %v", dir, err)
	}
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	_, err := config.DataDir("")
	expect.NoError(t, err)
}

func TestDataDirIsReturnedWithoutLinks(t *testing.T) {
	t.Parallel()
	target := realTempDir(t)
	link := filepath.Join(t.TempDir(), "link")
	expect.NoError(t, os.Symlink(target, link))
	if dir, err := config.DataDir(filepath.Join(link, "data")); err != nil || dir != filepath.Join(target, "data") {
		t.Errorf("got %q, %v", dir, err)
	}
}

func TestFileInPlaceOfTheDataDirIsRefused(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "data")
	expect.NoError(t, os.WriteFile(file, nil, 0o600))
	if dir, err := config.DataDir(file); err == nil || !strings.Contains(err.Error(), file) {
		t.Errorf("got %q, %v", dir, err)
	}
}

// Data directories that exist already have these names.
func TestSessionsAndCopiesStayWhereTheyAre(t *testing.T) {
	t.Parallel()
	c := config.Config{DataDir: "/data"}
	want := []string{"/data/workspaces/s", "/data/homes/s", "/data/jobs/s", "/data/trails/s"}
	if diff := cmp.Diff(want, c.SessionDirs("s")); diff != "" {
		t.Error(diff)
	}
	for _, key := range []string{"run/1", "../../etc"} {
		want := fmt.Sprintf("/data/copies/%.12x", sha256.Sum256([]byte(key)))
		if got := c.CopyDir(key); got != want {
			t.Errorf("the copy of %q is at %s, want %s", key, got, want)
		}
	}
}

func TestPrivateFilesAreTheConfigurationAndAStoreOnDisk(t *testing.T) {
	t.Parallel()
	for want, c := range map[string]config.Config{
		"/etc/reckon.json /var/store.db": {File: "/etc/reckon.json", Store: "/var/store.db"},
		"/var/store.db":                  {Store: "/var/store.db"},
		"/etc/reckon.json":               {File: "/etc/reckon.json", Store: "postgres:///reckon"},
	} {
		if got := strings.Join(c.PrivateFiles(), " "); got != want {
			t.Errorf("the private files are %q, want %q", got, want)
		}
	}
}
