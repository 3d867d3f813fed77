package conformance

import (
	"fmt"
	"strings"
)

// anchors returns those of a file's lines.
func (s *session) anchors(path string) (at []string) {
	s.Helper()
	for line := range strings.Lines(s.call("read_file", fmt.Sprintf(`{"path": %q, "hashes": true}`, path)).Text) {
		at = append(at, strings.Fields(line)[0])
	}
	return at
}

// holds checks a file's bytes against a format for printf.
func (s *session) holds(path, format string) {
	s.Helper()
	s.sh(fmt.Sprintf(`printf '%s' | cmp - %s || { od -c %[2]s; false; }`, format, path))
}

// byteCases are about the bytes of a file that a model does not see as they are.
var byteCases = map[string]func(*session){
	"Latin1FileTakesOnlyASCIIEdits": func(s *session) {
		s.sh(`printf 'caf\351 x=1\ny=1\n' > f`)
		at := s.anchors("f")
		s.refuses("write_file", `{"path": "f", "content": "caf\ufffd x=2\ny=1\n"}`, "not UTF-8")
		s.refuses("edit_file", `{"path": "f", "old_string": "x=1", "new_string": "é"}`, "not UTF-8")
		s.refuses("edit_file_hashed", fmt.Sprintf(`{"path": "f", "edits": [{"start": %q, "content": "caf? x=2"}]}`, at[0]), "not UTF-8")
		s.refuses("edit_file_hashed", fmt.Sprintf(`{"path": "f", "edits": [{"start": %q, "content": "é"}]}`, at[1]), "not UTF-8")
		s.call("edit_file", `{"path": "f", "old_string": " x=1", "new_string": " x=2"}`)
		s.call("edit_file_hashed", fmt.Sprintf(`{"path": "f", "edits": [{"start": %q, "content": "y=2"}]}`, at[1]))
		s.holds("f", `caf\351 x=2\ny=2\n`)
	},

	"EditDoesNotSplitAShiftJISCharacter": func(s *session) {
		s.sh(`printf '\203A A\n' > f`) // the first character is katakana's a
		s.refuses("edit_file", `{"path": "f", "old_string": "A", "new_string": "b", "replace_all": true}`, "inside one of its characters")
		s.holds("f", `\203A A\n`)
	},

	"UTF16IsReadSearchedAndKept": func(s *session) {
		s.sh(`printf '\377\376a\000=\000\351\000\r\000\n\000' > little; printf '\376\377\000a\000=\330\075\336\000' > big`)
		s.shows("read_file", `{"path": "little"}`, "1\ta=é\n")
		s.shows("grep", `{"pattern": "^a=.$"}`, "big:1:a=😀\nlittle:1:a=é\n")
		s.call("edit_file", `{"path": "little", "old_string": "é", "new_string": "世\nb"}`)
		s.holds("little", `\377\376a\000=\000\026N\r\000\n\000b\000\r\000\n\000`)
		s.call("edit_file_hashed", fmt.Sprintf(`{"path": "big", "edits": [{"start": %q, "content": "x"}]}`, s.anchors("big")[0]))
		s.holds("big", `\376\377\000x`)
		s.call("write_file", `{"path": "big", "content": "y"}`)
		s.holds("big", `\376\377\000y`)
	},

	"UTF16ThatIsUnmarkedOrDamagedIsNotWritten": func(s *session) {
		for _, content := range []string{`A\000B\000`, `\377\376A\000B`, `\377\376A\000\000\330`, `\377\376\000\000A\000\000\000`} {
			s.sh(fmt.Sprintf(`printf '%s' > f`, content))
			s.refuses("edit_file", `{"path": "f", "old_string": "A", "new_string": "bc"}`, "only a command")
			s.refuses("write_file", `{"path": "f", "content": "x"}`, "only a command")
			s.holds("f", content)
		}
	},

	"MarkerNeverTakesASecretsPlaceInUTF16": func(s *session) {
		s.sh(`printf '\377\376` + strings.Join(strings.Split(secret, ""), `\000`) + `\000' > f`)
		s.call("read_file", `{"path": "f"}`)
		s.refuses("write_file", `{"path": "f", "content": "[redacted]"}`, "holds a secret")
	},

	"LinesThatStayKeepTheirMixedEnds": func(s *session) {
		s.sh(`printf 'a\r\nb\nc\r\nd\ne\n' > f`)
		s.call("edit_file", `{"path": "f", "old_string": "a\nb\nc\nd", "new_string": "a\nB\nc\nd"}`)
		s.holds("f", `a\r\nB\nc\r\nd\ne\n`)
		s.call("write_file", `{"path": "f", "content": "new\na\nB\nc\ne\n"}`)
		s.holds("f", `new\na\r\nB\nc\r\ne\n`)
	},

	"MarkerNeverTakesASecretsPlace": func(s *session) {
		s.sh(`printf 'a=1\nkey=` + secret + `\n# logs show [redacted]\n' > f`)
		at := s.anchors("f")
		s.refuses("write_file", `{"path": "f", "content": "a=2\nkey=[redacted]\n"}`, "holds a secret")
		s.refuses("edit_file", `{"path": "f", "old_string": "a=1", "new_string": "a=[redacted]"}`, "holds a secret")
		s.refuses("edit_file_hashed", fmt.Sprintf(`{"path": "f", "edits": [{"start": %q, "content": "KEY=[redacted]"}]}`, at[1]), "holds a secret")
		s.call("edit_file", `{"path": "f", "old_string": "a=1", "new_string": "a=2"}`)
		s.holds("f", `a=2\nkey=`+secret+`\n# logs show [redacted]\n`)

		s.call("write_file", `{"path": "notes", "content": "[redacted]"}`)
		s.holds("notes", `[redacted]`)
	},

	"MarkerDoesNotReplaceASecretThatOnlyAnotherWorkerKnew": func(s *session) {
		s.sh(`printf 'a=1\nkey="tenant-token"\n' > f`)
		s.call("read_file", `{"path": "f"}`)
		s.refuses("write_file", `{"path": "f", "content": "a=2\nkey=\"[redacted]\"\n"}`, "may be a secret")
		s.call("edit_file", `{"path": "f", "old_string": "tenant-token", "new_string": "[redacted]"}`)
		s.holds("f", `a=1\nkey="[redacted]"\n`)
	},

	"LineThatWasCutShortIsNotWrittenBack": func(s *session) {
		s.sh(`printf '%020000d\n' 0 > f`)
		_, shown, _ := strings.Cut(s.call("read_file", `{"path": "f"}`).Text, "\t")
		s.refuses("write_file", fmt.Sprintf(`{"path": "f", "content": %q}`, shown), "would lose the rest")
	},
}
