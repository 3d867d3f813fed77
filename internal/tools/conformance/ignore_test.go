package conformance

import (
	"fmt"
	"strings"
)

// gitShell gives a script a git that no settings reach, and a function that makes files.
const gitShell = `export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1 XDG_CONFIG_HOME=/dev/null
	put() { for f; do mkdir -p "$(dirname "./$f")"; echo hit > "./$f"; done; }
	commit() { git -c user.name=t -c user.email=t@localhost commit -qm c; }
	list() (
		cd "./$1"
		git -c core.quotepath=off ls-files -co --exclude-standard 2>/dev/null | while read -r f; do
			if [ -d "./$f" ] && [ ! -L "./$f" ]; then list "${f%/}/" | sed "s|^|$1|"; else echo "$1$f"; fi
		done
	)
`

// agreesWithGit builds a tree, and compares a glob below each of dirs with what git lists there.
func (s *session) agreesWithGit(script string, dirs ...string) {
	s.Helper()
	s.sh(gitShell + script)
	for _, dir := range append(dirs, "") {
		want := s.sh(gitShell + fmt.Sprintf(`list '%s' | LC_ALL=C sort`, dir))
		got, _, _ := strings.Cut(s.call("glob", fmt.Sprintf(`{"pattern": "*", "path": %q}`, dir)).Text, "[Skipped as ignored")
		if got != want {
			s.Errorf("below %q, glob gave\n%s\nand git\n%s", dir, got, want)
		}
	}
}

const trackedThoughIgnored = `printf '*.log\nout/\n' > .gitignore
	put a.log b.log out/kept out/other out/deep/kept out/deep/x.c out/none/x gone.log later.log
	git add -f a.log out/kept out/deep/kept gone.log
`

// ignoreCases hold a search to git's own list of files.
var ignoreCases = map[string]func(*session){
	"RulesOfEveryDirectoryAndOfInfoExcludeHold": func(s *session) {
		s.agreesWithGit(`git init -q; mkdir -p .git/info empty; printf '/private\n*.tmp\n' > .git/info/exclude
			put private a/private a/x.tmp a/y.tmp a/x.log a/b/x.log a/b/only a/only x.log gen/keep l/x 'a/é ü' -dash
			printf '*.log\ngen/\n!gen/keep\n' > .gitignore; printf '!y.tmp\n/only\n' > a/.gitignore; echo '!*.log' > a/b/.gitignore
			echo x > rules; ln -s ../rules l/.gitignore`, "a/", "a/b/")
	},
	"TrackedFilesAreNeverIgnored": func(s *session) {
		s.agreesWithGit(`git init -q;` + trackedThoughIgnored + `git add -fN later.log`)
	},
	"IndexMayBeCompressed": func(s *session) {
		s.agreesWithGit(`git init -q;` + trackedThoughIgnored + `long=out/$(printf %0200d 0); put $long; git add -f $long; git update-index --index-version 4`)
	},
	"IndexMayBeSplit": func(s *session) {
		s.agreesWithGit(`git init -q; git config splitIndex.maxPercentChange 100;` + trackedThoughIgnored +
			`git update-index --split-index; git rm -q --cached gone.log; git add -f later.log`)
	},
	"IndexMayUseSHA256": func(s *session) {
		s.agreesWithGit(`git init -q --object-format=sha256;` + trackedThoughIgnored)
	},
	"CaseIsIgnoredWhereTheRepositorySaysSo": func(s *session) {
		s.agreesWithGit(`git init -q; git config core.ignoreCase true; put A.LOG Kept.Log Sub/Out/x Sub/y
			echo '*.log' > .gitignore; echo /OUT > Sub/.gitignore; git add -f Kept.Log`)
	},
	"NestedRepositoryHasOnlyItsOwnRules": func(s *session) {
		s.agreesWithGit(`git init -q; printf '*.log\nvendor/\nmodule/\n' > .gitignore
			put inner/a.log inner/a.tmp vendor/x module/m.log module/m.tmp module/n.tmp fake/a.log fake/b; mkdir fake/.git
			git init -q inner; echo '*.tmp' > inner/.gitignore; git init -q vendor
			mkdir .git/modules; git init -q --separate-git-dir .git/modules/module module
			(cd module; git add m.tmp; commit); git add -f module 2>/dev/null
			mkdir -p .git/modules/module/info; echo '*.tmp' > .git/modules/module/info/exclude`, "inner/")
	},
	"DirectoryThatIsNamedIsSearchedThoughIgnored": func(s *session) {
		s.sh(gitShell + `put deps/p/dist/a deps/p/junk; printf 'deps\ndist\n' > .gitignore; echo junk > deps/p/.gitignore`)
		s.shows("grep", `{"pattern": "hit", "path": "deps/p"}`, "deps/p/dist/a:1:hit\n[Skipped as ignored by git, unless path names them: deps/p/junk.]\n")
	},
	"SearchSaysWhichRulesItCouldNotApply": func(s *session) {
		s.sh(gitShell + `git init -q; put a; echo DIRCxxxxxxxxxxxx > .git/index; head -c 300000 /dev/zero > .gitignore`)
		s.shows("glob", `{"pattern": "a"}`, "a\n[Not applied, being unreadable or over a limit: .git/index, .gitignore.]\n")
	},
	"NoteNamesOnlyAFewAndNoneThatIsHidden": func(s *session) {
		s.hidden = "a"
		s.sh(gitShell + `put a.o b.o c.o d.o e.o; echo '*.o' > .gitignore`)
		s.shows("glob", `{"pattern": "*.o"}`, "[No file matches.]\n[Skipped as ignored by git, unless path names them: b.o, c.o, d.o and 2 more.]\n")
	},
}
