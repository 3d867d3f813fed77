package job

import (
	"cmp"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// ForUser adds to config what the current user's own projects need to build: their package
// caches, read-only, and their git identity. What config sets already is kept.
func ForUser(config Config) Config {
	home, err := os.UserHomeDir()
	if err != nil {
		return config
	}
	env := map[string]string{}
	config.Read = slices.Clone(config.Read)

	if modules := ask("go", "env", "GOMODCACHE"); filepath.IsAbs(modules) && exists(modules) {
		config.Read = append(config.Read, modules)
		if config.Network || config.SetupNetwork {
			// Downloads need a cache that can be written, so the user's only feeds that one.
			env["GOPROXY"] = "file://" + filepath.Join(modules, "cache", "download")
			if upstream := ask("go", "env", "GOPROXY"); upstream != "" && !strings.Contains(upstream, "@") { // no password goes in
				env["GOPROXY"] += "," + upstream
			}
		} else {
			env["GOMODCACHE"] = modules
		}
	}
	if packages := filepath.Join(home, ".local", "lib"); exists(packages) {
		config.Read = append(config.Read, packages)
		env["PYTHONUSERBASE"] = filepath.Dir(packages)
	}
	for key, suffix := range map[string]string{"user.name": "NAME", "user.email": "EMAIL"} {
		if value := ask("git", "config", "--global", "--includes", key); value != "" {
			env["GIT_AUTHOR_"+suffix], env["GIT_COMMITTER_"+suffix] = value, value
		}
	}
	maps.Copy(env, config.Env)
	config.Env = env
	return config
}

// ask returns what a program prints, or "". It runs outside every workspace, whose files could
// otherwise configure it.
func ask(program string, args ...string) string {
	cmd := exec.Command(program, args...)
	cmd.Dir = "/"
	output, _ := cmd.Output()
	return strings.TrimSpace(string(output))
}

// rustupHome is where rustup's stand-ins for cargo and rustc find the real ones, or "".
func rustupHome() string {
	home, _ := os.UserHomeDir()
	if dir := cmp.Or(os.Getenv("RUSTUP_HOME"), filepath.Join(home, ".rustup")); filepath.IsAbs(dir) && exists(dir) {
		return dir
	}
	return ""
}
