package conformance

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools/files"
)

var readCases = map[string]func(*session){
	"ReadShowsCleanNumberedLines": func(s *session) {
		s.sh(`printf '\357\273\277one\r\n\r\nthree' > f; : > empty`)
		s.shows("read_file", `{"path": "f"}`, "1\tone\n2\t\n3\tthree\n")
		s.shows("read_file", fmt.Sprintf(`{"path": %q, "offset": 2, "limit": 1}`, s.files.Root()+"/f"), "2\t\n[There is more. Go on with offset 3.]\n")
		s.shows("read_file", `{"path": "empty"}`, "[The file is empty.]")
		s.refuses("read_file", `{"path": "f", "offset": 4}`, "past the last line")
		s.refuses("read_file", `{"path": "f", "limit": -1}`, "negative")
	},

	"LongResultsSayHowToGoOn": func(s *session) {
		s.sh(`awk 'BEGIN { for (i = 0; i < 1500; i++) printf "%0400d\n", i }' > f`)
		for name, arguments := range map[string]string{"read_file": `{"path": "f"}`, "grep": `{"pattern": "0", "limit": 9999}`} {
			got := s.call(name, arguments).Text
			if next := fmt.Sprintf("offset %d.]\n", strings.Count(got, "\n")); len(got) >= 64<<10 || !strings.HasSuffix(got, next) {
				s.Errorf("%s gave %d bytes, ending %q", name, len(got), text.Tail(got, 60))
			}
		}
	},

	"OnlyTextFilesAreRead": func(s *session) {
		s.sh(`mkfifo pipe; mkdir dir; printf 'a\000b' > binary; echo KEY=1 > .env; ln -s .env notes`)
		s.refuses("read_file", `{"path": "pipe"}`, "pipe")
		s.refuses("read_file", `{"path": "dir"}`, "dir")
		s.refuses("read_file", `{"path": "binary"}`, "not UTF-8 text")
		s.refuses("read_file", `{"path": "missing"}`, "does not exist")
		s.refuses("read_file", `{"path": "notes"}`, "credential")
		s.refuses("list_dir", `{"path": "pipe"}`, "pipe")
		s.refuses("write_file", `{"path": "pipe", "content": ""}`, "pipe")
		s.refuses("write_file", `{"path": "pipe/f", "content": ""}`, "pipe")
	},

	"NoPathLeavesTheWorkspace": func(s *session) {
		s.sh(`ln -s .. up; ln -s "$(dirname "$PWD")" absolute; ln -s ../escaped dangling`)
		for _, path := range []string{"../escaped", s.files.Root() + "-2/escaped", "up/escaped", "absolute/escaped", "dangling"} {
			s.refuses("read_file", fmt.Sprintf(`{"path": %q}`, path), "leaves the workspace")
			s.refuses("list_dir", fmt.Sprintf(`{"path": %q}`, path), "leaves the workspace")
			s.refuses("grep", fmt.Sprintf(`{"path": %q, "pattern": "x"}`, path), "leaves the workspace")
			s.refuses("write_file", fmt.Sprintf(`{"path": %q, "content": "x"}`, path), "leaves the workspace")
		}
		s.refuses("glob", `{"pattern": "../*"}`, "leaves the workspace")
	},

	"ListMarksEachKind": func(s *session) {
		s.sh(`mkdir b; echo hi > a; ln -s b c`)
		s.shows("list_dir", `{}`, "a\t3 bytes\nb/\nc@\n")
		s.shows("list_dir", `{"path": "c"}`, "[The directory is empty.]")
	},

	"SearchesSkipWhatTheyShould": func(s *session) {
		s.sh(`mkdir -p .git src/deep build; printf 'build/\r\n*.log\r\n!keep.log\r\n' > .gitignore
			for f in .git/x.go .env a.go src/deep/b.go build/c.go x.log keep.log; do printf 'x\nNeedle\r\n' > $f; done
			printf 'Needle\000' > binary; ln -s src link; ln -s .env notes; mkfifo pipe`)
		s.shows("glob", `{"pattern": "*.go"}`, "a.go\nsrc/deep/b.go\n[Skipped as ignored by git, unless path names them: build/.]\n")
		s.shows("glob", `{"pattern": "deep/*.{go,c}", "path": "src"}`, "src/deep/b.go\n")
		s.shows("glob", `{"pattern": "**/*", "path": "build"}`, "build/c.go\n")
		s.shows("grep", `{"pattern": "^Needle$"}`, "a.go:2:Needle\nkeep.log:2:Needle\nsrc/deep/b.go:2:Needle\n"+
			"[Skipped as ignored by git, unless path names them: build/, x.log.]\n[Skipped as credential files: 1 of them.]\n"+
			"[Skipped as links or special files: link, notes, pipe.]\n[Skipped as binary: binary.]\n")
		s.shows("grep", `{"pattern": "needle", "ignore_case": true, "glob": "src/**", "files_only": true}`,
			"src/deep/b.go\n[Skipped as ignored by git, unless path names them: build/.]\n")
		s.shows("grep", `{"pattern": "Needle", "path": "x.log"}`, "x.log:2:Needle\n")
		s.refuses("grep", `{"pattern": "Needle", "path": "notes"}`, "credential")
		s.refuses("grep", `{"pattern": "("}`, "missing closing )")
		s.refuses("glob", `{"pattern": "["}`, "not a valid glob")
	},

	"DescribeGivesSizeAndDigest": func(s *session) {
		s.sh(`printf abc > f`)
		got, err := files.Describe(s.Context(), s.files, "./f")
		if want := (agent.File{Path: "f", Size: 3, SHA256: text.Digest("abc")}); got != want {
			s.Errorf("got %+v, %v", got, err)
		}
		if _, err := files.Describe(s.Context(), s.files, "missing"); !errors.Is(err, fs.ErrNotExist) {
			s.Errorf("a missing file: %v", err)
		}
	},
}
