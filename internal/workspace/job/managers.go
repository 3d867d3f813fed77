package job

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
)

// manager is a directory in which a tool keeps the toolchains that it has installed. A project can lead there
// by a link or a version file, with nothing on PATH to show it.
type manager struct {
	// variable moves the directory. A command is given it too, since its home is another.
	variable string
	// dir starts from the user's home, from $XDG_DATA_HOME if it begins with "@", and is "" if it has no usual place.
	dir string
}

// managers keep no credentials in these directories.
var managers = []manager{
	{"RUSTUP_HOME", ".rustup"},
	{"UV_PYTHON_INSTALL_DIR", "@uv/python"},
	{"", "@uv/tools"},
	{"", "@pipx/venvs"},
	{"", "@pipx/shared"},
	{"", ".local/pipx/venvs"},
	{"", ".local/pipx/shared"},
	{"PYENV_ROOT", ".pyenv"},
	{"NVM_DIR", ".nvm"},
	{"FNM_DIR", "@fnm"},
	{"VOLTA_HOME", ".volta"},
	{"MISE_DATA_DIR", "@mise"},
	{"ASDF_DATA_DIR", ".asdf"},
	{"RBENV_ROOT", ".rbenv"},
	{"", ".sdkman/candidates"},
	{"JAVA_HOME", ""},
}

// installedManagers returns those that the worker's user has, by their absolute paths.
func installedManagers() []manager {
	home, _ := os.UserHomeDir()
	data := cmp.Or(os.Getenv("XDG_DATA_HOME"), filepath.Join(home, ".local", "share"))
	var installed []manager
	for _, m := range managers {
		usual := filepath.Join(home, m.dir)
		if rest, inData := strings.CutPrefix(m.dir, "@"); inData {
			usual = filepath.Join(data, rest)
		}
		m.dir = cmp.Or(os.Getenv(m.variable), usual)
		if filepath.IsAbs(m.dir) && !contains(m.dir, home) && exists(m.dir) {
			installed = append(installed, m)
		}
	}
	return installed
}
