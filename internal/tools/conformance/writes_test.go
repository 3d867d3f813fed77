package conformance

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/reckon/reckon/agent"
)

var writeCases = map[string]func(*session){
	"WriteCreatesParentsAndLeavesNothingElse": func(s *session) {
		s.call("write_file", `{"path": "-a b/it's $(x)*", "content": "one"}`)
		s.call("write_file", `{"path": "-a b/it's $(x)*", "content": "two"}`)
		s.prints(`find . -type f; cat ./*/*`, "./-a b/it's $(x)*\ntwo")
	},

	"WritesKeepModeMarkAndLineEnds": func(s *session) {
		s.sh(`printf '\357\273\277one\r\ntwo\r\nthree\r\n' > f; chmod 750 f`)
		s.call("edit_file", `{"path": "f", "old_string": "one\ntwo", "new_string": "1\n2"}`)
		s.prints(`cat f`, "\uFEFF1\r\n2\r\nthree\r\n")
		s.call("write_file", `{"path": "f", "content": "a\nb\n"}`)
		s.prints(`find f -perm 750; cat f`, "f\n\uFEFFa\r\nb\r\n")
	},

	"UnreadOrChangedFileIsNotReplaced": func(s *session) {
		s.sh(`echo one > f`)
		s.refuses("write_file", `{"path": "f", "content": "x"}`, "have not read it")
		s.call("read_file", `{"path": "f"}`)
		s.sh(`echo two >> f`)
		s.refuses("write_file", `{"path": "f", "content": "x"}`, "read it again")
		s.refuses("edit_file", `{"path": "f", "old_string": "one", "new_string": "x"}`, "read it again")

		s.call("read_file", `{"path": "f"}`)
		p, err := s.prepare("write_file", `{"path": "f", "content": "x"}`)
		s.must(err)
		s.sh(`echo three >> f`)
		if _, err := p.Do(s.Context()); !errors.Is(err, agent.ErrRejected) {
			s.Errorf("a change after the write was prepared: %v", err)
		}
		s.prints(`ls -A; cat f`, "f\none\ntwo\nthree\n")
	},

	"LinkedFileIsKnownByItsOwnName": func(s *session) {
		s.sh(`echo old > f; ln -s f link`)
		s.call("read_file", `{"path": "f"}`)
		if got := s.call("write_file", `{"path": "link", "content": "new"}`).Changed; !slices.Equal(got, []string{"f"}) {
			s.Errorf("changed %q", got)
		}
		s.prints(`readlink link; cat f`, "f\nnew")
	},

	"GitIsNotWritten": func(s *session) {
		s.sh(`mkdir -p .git/hooks; ln -s .git/hooks hooks`)
		s.refuses("write_file", `{"path": ".git/config", "content": "x"}`, "inside .git")
		s.refuses("write_file", `{"path": "hooks/pre-commit", "content": "x"}`, "inside .git")
		s.prints(`find . -type f`, "")
	},

	"EditsAreAllOrNothing": func(s *session) {
		s.sh(`echo a b b > f`)
		s.refuses("multi_edit", `{"path": "f", "edits": [{"old_string": "a", "new_string": "c"}, {"old_string": "b", "new_string": "d"}]}`, "edit 2: old_string occurs 2 times")
		s.refuses("multi_edit", `{"path": "f", "edits": []}`, "1 to 200")
		s.refuses("edit_file", `{"path": "f", "old_string": "a  b", "new_string": ""}`, "white space")
		s.refuses("edit_file", `{"path": "g", "old_string": "a", "new_string": ""}`, "does not exist")
		s.call("multi_edit", `{"path": "f", "edits": [{"old_string": "a", "new_string": "b"}, {"old_string": "b", "new_string": "c", "replace_all": true}]}`)
		s.prints(`cat f`, "c c c\n")
	},

	"HashedEditUsesTheAnchorsThatWereShown": func(s *session) {
		s.sh(`printf 'a\r\nb\r\nc\r\nd' > f`)
		var at []string
		for line := range strings.Lines(s.call("read_file", `{"path": "f", "hashes": true}`).Text) {
			at = append(at, strings.Fields(line)[0])
		}
		arguments := fmt.Sprintf(`{"path": "f", "edits": [{"start": %q, "insert": "after", "content": "e"},
			{"start": %q, "end": %q, "content": ""}, {"start": %q, "content": "1\n2"}]}`, at[3], at[1], at[2], at[0])
		s.call("edit_file_hashed", arguments)
		s.refuses("edit_file_hashed", arguments, "no line has the anchor")
		s.prints(`cat f`, "1\r\n2\r\nd\r\ne")
	},

	"FillWritesOnlyWhatIsMissingOrEmpty": func(s *session) {
		s.sh(`: > empty; printf kept > full`)
		for _, path := range []string{"missing", "empty", "full"} {
			s.call("fill_target", fmt.Sprintf(`{"path": %q, "content": "new "}`, path))
		}
		s.prints(`cat missing empty full`, "new new kept")
	},

	"FillWritesAllItsTargetsOrNone": func(s *session) {
		s.sh(`mkdir dir; echo x > file; ln -s .. out`)
		for _, bad := range []string{"out/f", "dir", "file/f", "new/first/f", ".git/f", "new/" + strings.Repeat("n", 300)} {
			s.targets = []string{"new/first", bad}
			s.refuses("fill_target", `{"path": "last", "content": "x"}`, "nothing happened")
			s.prints(`ls -A`, "dir\nfile\nout\n")
		}
		s.targets = []string{"new/first", "file", "last"}
		p, err := s.prepare("fill_target", `{"path": "last", "content": "new "}`)
		s.must(err)
		s.sh(`echo theirs > last`)
		if _, err := p.Do(s.Context()); !errors.Is(err, agent.ErrRejected) {
			s.Errorf("a target that appeared after the write was prepared: %v", err)
		}
		s.prints(`ls -A; rm last`, "dir\nfile\nlast\nout\n")
		s.call("fill_target", `{"path": "last", "content": "new "}`)
		s.prints(`cat new/first last file`, "new new x\n")
	},
}
