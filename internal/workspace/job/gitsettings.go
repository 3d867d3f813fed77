package job

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/reckon/reckon/internal/text"
)

// gitSetting is a key as `git config --list` prints it, and its value.
type gitSetting struct{ key, value string }

var (
	// withheldGitKey matches what holds a credential, or needs one that a command cannot reach, or
	// has already been followed.
	withheldGitKey = regexp.MustCompile(`(?i)^(credential|gpg|sendemail|imap|include|includeif|safe|maintenance)\.|` +
		`(token|pass|passwd|password|secret|apikey|api-key|\.pat|extraheader|cookiefile|sslkey|sslcert|gpgsign|signingkey|fsmonitor)$`)
	// passwordInURL spares the user "git", as in ssh://git@host.
	passwordInURL = regexp.MustCompile(`https?://[^/\s]*@|://[^/\s]*:[^/\s]*@|proxy\n.*@`)

	// gitPathKeys name the user's files.
	gitPathKeys = []string{"core.excludesfile", "core.attributesfile", "core.hookspath", "commit.template", "init.templatedir"}

	gitEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
)

// gitSettings writes the file that a command's git takes for the system's, and returns it with the files that it
// names. It holds reckon's defaults, the system's settings and then the user's, so each overrides those
// before it, and a repository's overrides all.
func (p Place) gitSettings() (file string, named []string, err error) {
	// A confined command can find no repository that it was not given, and a stranger's can do no more than it.
	trusted := "*"
	if Unconfined(p.Config) != "" {
		trusted = cmp.Or(p.Checkout.Top, p.Root)
	}
	settings := []gitSetting{
		{"user.name", "reckon"},
		{"user.email", "reckon@localhost"},
		{"safe.directory", trusted},
		{"include.path", "/etc/gitconfig"},
	}
	if p.Config.Personal {
		var own []gitSetting
		own, named = usersGitSettings(p.Root)
		settings = append(settings, own...)
	}
	content := formatGitSettings(settings)

	// A job that is running has the file in its view, so that must not be replaced.
	file = filepath.Join(p.Dir, ".gitconfig-"+text.Digest(content)[:16])
	if written, _ := os.ReadFile(file); string(written) != content {
		err = os.WriteFile(file, []byte(content), 0o600)
	}
	return file, named, err
}

// usersGitSettings returns the global settings as they apply in a directory, and the files that they name.
func usersGitSettings(dir string) (settings []gitSetting, named []string) {
	home, _ := os.UserHomeDir()
	own := filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "git")
	settings = []gitSetting{{"core.excludesfile", filepath.Join(own, "ignore")}, {"core.attributesfile", filepath.Join(own, "attributes")}}

	// git reads only one of the two files when it is asked for the global settings.
	files := []string{filepath.Join(own, "config"), filepath.Join(home, ".gitconfig")}
	if chosen := os.Getenv("GIT_CONFIG_GLOBAL"); chosen != "" {
		files = []string{chosen}
	}
	for _, file := range slices.DeleteFunc(files, func(file string) bool { return !exists(file) }) {
		// The directory only decides which conditional includes apply. No setting of its repository's takes effect.
		for entry := range strings.SplitSeq(ask("git", "-C", dir, "config", "--file", file, "--includes", "--null", "--list"), "\x00") {
			key, value, hasValue := strings.Cut(entry, "\n")
			if !hasValue {
				value = "true"
			}
			if key != "" && !withheldGitKey.MatchString(key) && !passwordInURL.MatchString(entry) {
				settings = append(settings, gitSetting{key, value})
			}
		}
	}
	for i, s := range settings {
		if !slices.Contains(gitPathKeys, s.key) {
			continue
		}
		if rest, inHome := strings.CutPrefix(s.value, "~/"); inHome {
			settings[i].value = filepath.Join(home, rest)
		}
		if path := settings[i].value; !contains(path, home) && !contains(dir, path) {
			named = append(named, path)
		}
	}
	return settings, named
}

func formatGitSettings(settings []gitSetting) string {
	var b strings.Builder
	for _, s := range settings {
		last := strings.LastIndex(s.key, ".")
		section, subsection, hasSubsection := strings.Cut(s.key[:max(last, 0)], ".")
		if hasSubsection {
			section += ` "` + gitEscaper.Replace(subsection) + `"`
		}
		fmt.Fprintf(&b, "[%s]\n\t%s = \"%s\"\n", section, s.key[last+1:], gitEscaper.Replace(s.value))
	}
	return b.String()
}
