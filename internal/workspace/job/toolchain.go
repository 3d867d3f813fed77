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
	// crowdedDirs have too many links for each to be followed at every command.
	crowdedDirs = []string{"/bin", "/sbin", "/usr/bin", "/usr/sbin"}
	// rootSecrets are guarded only by their modes, which do not stop root.
	rootSecrets = []string{"/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssh", "/etc/ssl/private"}

	// linkedTools are often links from those into an installation elsewhere.
	linkedTools = []string{"go", "python3", "node", "npm", "java", "mvn", "ruby", "git"}
	// installationMarks show that a directory is all toolchain: Go, a virtual environment, conda,
	// a JDK, Maven, Homebrew, and version managers such as pyenv.
	installationMarks = []string{"pkg/tool", "pyvenv.cfg", "conda-meta", "jmods", "bin/m2.conf", "Cellar", "shims"}
)

// toolchains returns what the programs on path need to read. It takes nothing from root.
func toolchains(path, root string, followed *follower) []string {
	home, _ := os.UserHomeDir()
	var dirs []string
	for _, bin := range filepath.SplitList(path) {
		if !filepath.IsAbs(bin) || contains(root, bin) {
			continue
		}
		dirs = append(dirs, installation(bin)...)
		for _, link := range linksIn(bin) {
			dirs = append(dirs, linkedInstallation(link, root, followed)...)
		}
	}
	slices.Sort(dirs)
	return slices.DeleteFunc(slices.Compact(dirs), func(dir string) bool { return contains(dir, home) })
}

func linksIn(bin string) []string {
	var links []string
	if slices.Contains(crowdedDirs, bin) {
		for _, tool := range linkedTools {
			links = append(links, filepath.Join(bin, tool))
		}
		return links
	}
	entries, _ := os.ReadDir(bin) // PATH often names a directory that is missing.
	for _, entry := range entries {
		if entry.Type()&os.ModeSymlink != 0 {
			links = append(links, filepath.Join(bin, entry.Name()))
		}
	}
	return links
}

// linkedInstallation returns what a program needs that a link leads to. Of one that lies among other
// things, such as a script in a project, that is the program alone.
func linkedInstallation(link, root string, followed *follower) []string {
	target, found := followed.one(link)
	if !found || contains(root, target) || isDir(target) {
		return nil
	}
	bin := filepath.Dir(target)
	if filepath.Base(bin) != "bin" {
		return []string{link}
	}
	dirs := append(installation(bin), link)
	// A virtual environment, such as one of pipx's, has only a link to its Python.
	python := filepath.Join(bin, "python")
	if interpreter, found := followed.one(python); found && filepath.Base(filepath.Dir(interpreter)) == "bin" {
		dirs = append(dirs, python)
		dirs = append(dirs, installation(filepath.Dir(interpreter))...)
	}
	return dirs
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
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
