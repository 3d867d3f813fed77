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
	// installs is set if the tool works without the directory, by filling another.
	installs bool
}

// managers keep no credentials in these directories.
var managers = []manager{
	{variable: "RUSTUP_HOME", dir: ".rustup"},
	{variable: "UV_PYTHON_INSTALL_DIR", dir: "@uv/python", installs: true},
	{dir: "@uv/tools"},
	{dir: "@pipx/venvs"},
	{dir: "@pipx/shared"},
	{dir: ".local/pipx/venvs"},
	{dir: ".local/pipx/shared"},
	{variable: "PYENV_ROOT", dir: ".pyenv", installs: true},
	{variable: "NVM_DIR", dir: ".nvm", installs: true},
	{variable: "FNM_DIR", dir: "@fnm", installs: true},
	{variable: "VOLTA_HOME", dir: ".volta", installs: true},
	{variable: "MISE_DATA_DIR", dir: "@mise", installs: true},
	{variable: "ASDF_DATA_DIR", dir: ".asdf", installs: true},
	{variable: "RBENV_ROOT", dir: ".rbenv", installs: true},
	{dir: ".sdkman/candidates"},
	{variable: "JAVA_HOME"},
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
