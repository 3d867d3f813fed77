package job

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/reckon/reckon/internal/workspace/gocache"
)

// ForUser adds to config what the current user's own projects need to build: their git settings, and their
// caches to read. What config sets already is kept.
func ForUser(config Config) Config {
	home, err := os.UserHomeDir()
	if err != nil {
		return config
	}
	l := loans{home: home, online: config.Network || config.SetupNetwork, env: map[string]string{}}
	l.lendGo()
	l.lendCargo()
	l.lendMaven()
	l.lendVersions()
	if l.lend(filepath.Join(home, ".local", "lib")) {
		l.env["PYTHONUSERBASE"] = filepath.Join(home, ".local")
	}
	for _, name := range []string{"GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"} {
		if value := os.Getenv(name); value != "" {
			l.env[name] = value
		}
	}
	maps.Copy(l.env, config.Env)
	config.Env = l.env
	config.Read = slices.Concat(config.Read, l.read)
	config.Personal = true
	return config
}

// loans is what a user's commands may read of the user's files, and the variables that lead them there.
type loans struct {
	home string
	// online is set if commands may download. They then need a cache that can be written.
	online bool
	read   []string
	env    map[string]string
}

func (l *loans) lend(path string) bool {
	found := filepath.IsAbs(path) && exists(path)
	if found {
		l.read = append(l.read, path)
	}
	return found
}

// lendUnless lends a file of settings unless it has one of some words, which may stand for a secret.
func (l *loans) lendUnless(path string, words ...string) bool {
	content, err := os.ReadFile(path)
	secret := slices.ContainsFunc(words, func(word string) bool { return strings.Contains(strings.ToLower(string(content)), word) })
	return err == nil && !secret && l.lend(path)
}

func (l *loans) lendGo() {
	var set struct{ GOMODCACHE, GOCACHE, GOPROXY string }
	if json.Unmarshal([]byte(ask("go", "env", "-json", "GOMODCACHE", "GOCACHE", "GOPROXY")), &set) != nil {
		return
	}
	if program, err := os.Executable(); err == nil && l.lend(set.GOCACHE) && l.lend(program) {
		l.env["GOCACHEPROG"] = gocache.Command(program, set.GOCACHE)
	}
	switch {
	case !l.lend(set.GOMODCACHE):
	case !l.online:
		l.env["GOMODCACHE"] = set.GOMODCACHE
	default:
		l.env["GOPROXY"] = "file://" + filepath.Join(set.GOMODCACHE, "cache", "download")
		if set.GOPROXY != "" && !strings.Contains(set.GOPROXY, "@") { // no password goes in
			l.env["GOPROXY"] += "," + set.GOPROXY
		}
	}
}

func (l *loans) lendCargo() {
	dir := cmp.Or(os.Getenv("CARGO_HOME"), filepath.Join(l.home, ".cargo"))
	// Cargo looks for this file in each directory above a project, and stops at one that it cannot read.
	l.lendUnless(filepath.Join(dir, "config.toml"), "token", "@")
	if !l.online && l.lend(filepath.Join(dir, "registry")) {
		l.lend(filepath.Join(dir, "git"))
		l.env["CARGO_HOME"] = dir
		l.env["CARGO_NET_OFFLINE"] = "true"
	}
}

func (l *loans) lendMaven() {
	dir := filepath.Join(l.home, ".m2", "repository")
	if strings.ContainsAny(dir, " \t\n") || !l.lend(dir) {
		return
	}
	if l.online {
		l.env["MAVEN_OPTS"] = "-Dmaven.repo.local.tail=" + dir // Maven 3.9 reads through to it.
		return
	}
	// Maven would refuse what came from a mirror that only the user's settings name, and those hold passwords.
	l.env["MAVEN_OPTS"] = "-Dmaven.repo.local=" + dir + " -Daether.enhancedLocalRepository.trackingFilename=none"
}

// lendVersions lends the files in which mise and asdf keep the versions for a project that names none.
func (l *loans) lendVersions() {
	l.lend(filepath.Join(l.home, ".tool-versions"))
	file := filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(l.home, ".config")), "mise", "config.toml")
	if l.lendUnless(file, "[env", "env.", "token") {
		l.env["MISE_GLOBAL_CONFIG_FILE"] = file
	}
}

// ask returns what a program prints, or "". It runs outside every workspace, whose files could
// otherwise configure it.
func ask(program string, args ...string) string {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = "/"
	output, _ := cmd.Output()
	return strings.TrimSpace(string(output))
}
