package conformance

import (
	"fmt"
	"strings"
)

var adviceCases = map[string]func(*session){
	"PathOutsideIsToldHowPathsAreWritten": func(s *session) {
		s.sh(`touch notes.txt; ln -s .. up`)
		for _, path := range []string{"/notes", "../notes.txt", "/home/user/notes.txt"} {
			s.refuses("read_file", fmt.Sprintf(`{"path": %q}`, path), "relative to the workspace's root, with no leading / or ..; did you mean notes.txt?")
		}
		s.refuses("write_file", `{"path": "/notes", "content": ""}`, "did you mean notes.txt?")
		s.refuses("list_dir", `{"path": "/"}`, "the root (.) holds: notes.txt, up")
		s.refuses("glob", `{"pattern": "/*.txt"}`, "relative to the workspace's root")
		s.refuses("list_dir", `{"path": "up"}`, "a symbolic link on it points outside; the root (.) holds: notes.txt, up")
	},

	"MissingFileIsToldWhatIsThere": func(s *session) {
		s.sh(`mkdir -p src/deep build empty; touch src/deep/main.go src/util.go build/output.bin; echo build/ > .gitignore`)
		s.refuses("read_file", `{"path": "main.go"}`, "does not exist; did you mean src/deep/main.go?")
		s.refuses("read_file", `{"path": "build/ouptut.bin"}`, "did you mean build/output.bin?")
		s.refuses("read_file", `{"path": "output.bin"}`, "the root (.) holds: .gitignore, build/, empty/, src/")
		s.refuses("read_file", `{"path": "src/lib/zebra.c"}`, "src holds: deep/, util.go")
		s.refuses("grep", `{"path": "Src2", "pattern": "x"}`, "did you mean src/?")
		s.refuses("edit_file", `{"path": "src/utils.go", "old_string": "a", "new_string": ""}`, "did you mean src/util.go?")
	},

	"FileAndDirectoryAreToldApart": func(s *session) {
		s.sh(`mkdir src; touch src/a.go`)
		s.refuses("read_file", `{"path": "src"}`, "src is a directory, so name a file in it; src holds: a.go")
		s.refuses("write_file", `{"path": "src", "content": ""}`, "src is a directory, so name a file in it")
		s.refuses("list_dir", `{"path": "src/a.go"}`, "src/a.go is a file, not a directory; use read_file")
		s.refuses("read_file", `{"path": "src/a.go/b"}`, "src/a.go is a file, so nothing can be below it")
	},

	"AdviceNamesNothingHidden": func(s *session) {
		s.sh(`mkdir -p private .git; touch private/plans.txt plans.md .git/plans open`)
		s.hidden = "p"
		for _, path := range []string{"plan", "/plan", "private/plan", "private", ".", "zebra"} {
			_, err := s.try("read_file", fmt.Sprintf(`{"path": %q}`, path))
			if err == nil || strings.Contains(err.Error(), "plans") || strings.Contains(err.Error(), " private/") {
				s.Errorf("for %s got %v", path, err)
			}
		}
	},

	"AdviceKeepsToTheRunsTools": func(s *session) {
		s.sh(`touch notes.txt`)
		s.offered = []string{"read_file"}
		s.refuses("read_file", `{"path": "notes"}`, "did you mean notes.txt?")
		if _, err := s.try("read_file", `{"path": "zebra"}`); err == nil || strings.Contains(err.Error(), "notes") {
			s.Errorf("a run without list_dir got %v", err)
		}
		s.offered = []string{"write_file"}
		if _, err := s.try("write_file", `{"path": "/notes", "content": ""}`); err == nil || strings.Contains(err.Error(), "notes.txt") {
			s.Errorf("a run that cannot read got %v", err)
		}
	},

	"FailedEditIsToldWhereToLook": func(s *session) {
		s.sh(`printf 'first\n\tif x {\n\t\treturn\n\t}\nreturn\n' > f`)
		for old, advice := range map[string]string{
			"return":            "occurs 2 times, at lines 3, 5;",
			"if x {\n  return":  "other white space is at line 2;",
			"1\tfirst\n2\t\tif": "leave out the line numbers",
			"if x {\n\t\tbreak": "its first line is at line 2",
			"something else":    "read the file",
		} {
			s.refuses("edit_file", fmt.Sprintf(`{"path": "f", "old_string": %q, "new_string": "new"}`, old), advice)
		}
		s.refuses("edit_file", `{"path": "f", "old_string": "initial", "new_string": "first"}`, "new_string is at line 1, so the edit may have been made")
		s.refuses("multi_edit", `{"path": "f", "edits": [{"old_string": "first", "new_string": ""}, {"old_string": "z", "new_string": ""}]}`, "no edit was made")
	},

	"BadArgumentIsToldWhatWouldWork": func(s *session) {
		s.sh(`echo a > f`)
		s.refuses("grep", `{"pattern": "f("}`, "put a backslash before")
		s.refuses("glob", `{"pattern": ""}`, "use * for every file")
		s.refuses("read_file", `{"path": "f", "offset": 9}`, "leave it out to start from the top")
	},
}
