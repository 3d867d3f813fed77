package job

import (
	"os"
	"path/filepath"
	"slices"
)

var (
	// systemPaths leaves out /opt, /srv, /var and /usr/src, where people keep their projects.
	systemPaths = []string{
		"/bin", "/sbin", "/lib", "/lib32", "/lib64", "/usr/bin", "/usr/sbin", "/usr/lib", "/usr/lib32",
		"/usr/lib64", "/usr/libexec", "/usr/include", "/usr/share", "/usr/local", "/nix/store", "/snap",
		"/etc", "/etc/resolv.conf", "/proc", "/sys", "/dev/random", "/dev/urandom",
	}
	devices = []string{"/dev/null", "/dev/zero", "/dev/full"}
	// rootSecrets are guarded only by their modes, which do not stop root.
	rootSecrets = []string{"/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssh", "/etc/ssl/private"}

	// linkedTools are often links from a directory on PATH into an installation elsewhere.
	linkedTools = []string{"go", "python3", "node", "npm", "java", "ruby", "git"}
	// installationMarks show that a directory is all toolchain: Go, a virtual environment, conda,
	// a JDK, Homebrew, and version managers such as pyenv.
	installationMarks = []string{"pkg/tool", "pyvenv.cfg", "conda-meta", "jmods", "Cellar", "shims"}
)

// toolchains returns what the programs on path need to read. It takes nothing from root,
// where a command could have planted a link.
func toolchains(path, root string) []string {
	home, _ := os.UserHomeDir()
	var dirs []string
	for _, bin := range filepath.SplitList(path) {
		if !filepath.IsAbs(bin) || contains(root, bin) {
			continue
		}
		dirs = append(dirs, installation(bin)...)
		for _, tool := range linkedTools {
			if link := filepath.Join(bin, tool); exists(link) {
				if target, err := filepath.EvalSymlinks(link); err == nil {
					dirs = append(dirs, installation(filepath.Dir(target))...)
				}
			}
		}
	}
	if dir := rustupHome(); dir != "" {
		dirs = append(dirs, dir)
	}
	slices.Sort(dirs)
	return slices.DeleteFunc(slices.Compact(dirs), func(dir string) bool { return contains(dir, home) })
}

// installation returns bin and what was installed with it. The rest of a prefix such as ~/.local
// or ~/.cargo is private.
func installation(bin string) []string {
	prefix := filepath.Dir(filepath.Clean(bin))
	if slices.ContainsFunc(installationMarks, func(mark string) bool { return exists(filepath.Join(prefix, mark)) }) {
		return []string{bin, prefix}
	}
	dirs := []string{bin}
	for _, name := range []string{"lib", "lib64", "libexec", "include"} {
		dirs = append(dirs, filepath.Join(prefix, name))
	}
	return dirs
}
