package job

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reckon/reckon/internal/system/outbound"
	"github.com/reckon/reckon/internal/workspace/confine"
)

// environment returns a command's variables, and adds to reach the files that they name.
func (p Place) environment(network bool, reach *reach) (map[string]string, error) {
	env := map[string]string{
		"PATH":                cmp.Or(os.Getenv("PATH"), "/usr/local/bin:/usr/bin:/bin"),
		"HOME":                p.Home,
		"TMPDIR":              p.tempAsSeen(),
		"PWD":                 p.Root,
		"LANG":                "C.UTF-8",
		"TERM":                "dumb",
		"PAGER":               "cat",
		"GIT_TERMINAL_PROMPT": "0",
		"GIT_EDITOR":          "true",
		"GOFLAGS":             "-modcacherw", // Otherwise the home could not be deleted.
		"GRADLE_USER_HOME":    filepath.Join(p.Home, ".gradle"),
		// The workspace's own settings for mise can do no more than the command can.
		"MISE_TRUSTED_CONFIG_PATHS": p.Root,
	}
	if p.readingOnly {
		env["XDG_CACHE_HOME"] = filepath.Join(env["TMPDIR"], "cache")
	}
	for _, m := range installedManagers() {
		reach.read = append(reach.read, m.dir)
		// A command that can download must be free to install in its own home, unless it runs the user's shims.
		mayInstall := m.installs && (p.Config.Network || p.Config.SetupNetwork) && !strings.Contains(env["PATH"], m.dir)
		if m.variable != "" && !mayInstall {
			env[m.variable] = m.dir
		}
	}
	if network || Unconfined(p.Config) != "" {
		maps.Copy(env, outbound.Settings())
		reach.read = append(reach.read, outbound.Certificates()...)
	}
	settings, named, err := p.gitSettings()
	if err != nil {
		return nil, fmt.Errorf("write git's settings: %w", err)
	}
	env["GIT_CONFIG_SYSTEM"] = settings
	reach.read = slices.Concat(reach.read, []string{settings}, named)

	maps.Copy(env, p.Config.Env)
	// Java takes neither directory from the environment. Maven splits its options at spaces.
	if !strings.ContainsAny(p.Home, " \t\n") {
		env["MAVEN_OPTS"] = strings.TrimSpace("-Duser.home=" + p.Home + " -Djava.io.tmpdir=" + p.tempAsSeen() + " " + env["MAVEN_OPTS"])
	}
	reach.read = append(reach.read, toolchains(env["PATH"], p.Root, p.newFollower())...)
	return env, nil
}

// tempAsSeen is /tmp where it can be, since the path of a Unix socket may have only 107 bytes.
func (p Place) tempAsSeen() string {
	if Lacks(p.Config, confine.Scratch) == "" {
		return "/tmp"
	}
	return p.temp()
}
