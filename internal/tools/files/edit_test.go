package files_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reckon/reckon/internal/text/redact"
)

func TestEditReplacesOnlyWhatItQuotes(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		before, old, with string
		all               bool
		after             string
	}{
		"patterns are plain text":      {"a.c abc", "a.c", `$0\1`, false, `$0\1 abc`},
		"a replacement is not matched": {"a a", "a", "aa", true, "aa aa"},
		"matches do not overlap":       {"aaa", "aa", "b", true, "ba"},
		"all may go":                   {"all\n", "all\n", "", false, ""},
		"a missing last line end":      {"a\nb", "a", "c", false, "c\nb"},
		"CRLF quoted in an LF file":    {"a\nb\n", "a\r\nb", "c\r\nd", false, "c\nd\n"},
		"a lone CR is no line end":     {"a\rb\n", "b", "c", false, "a\rc\n"},
		"Latin-1 round the match":      {"caf\xe9 = 1 \xff\n", "= 1", "= 2", false, "caf\xe9 = 2 \xff\n"},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t, map[string]string{"f": c.before})
			d.use("edit_file", fmt.Sprintf(`{"path":"f","old_string":%q,"new_string":%q,"replace_all":%t}`, c.old, c.with, c.all))
			d.holds("f", c.after)
		})
	}
}

func TestEditThatCouldDamageAFileIsRefused(t *testing.T) {
	t.Parallel()
	for reason, c := range map[string]struct{ content, old, with string }{
		"old_string is empty":          {"a", "", "b"},
		"only replace ASCII":           {"caf\xe9 a", "a", "é"},
		"inside one of its characters": {"\x83A;", "A;", "B;"},
		"larger than 32 MiB":           {strings.Repeat("a", 40_000), "a", strings.Repeat("b", 1000)},
	} {
		t.Run(reason, func(t *testing.T) {
			d := newDesk(t, map[string]string{"f": c.content})
			d.refuses("edit_file", fmt.Sprintf(`{"path":"f","old_string":%q,"new_string":%q,"replace_all":true}`, c.old, c.with), reason)
			d.holds("f", c.content)
		})
	}
}

func TestEditThatChangesNothingLeavesTheFileItself(t *testing.T) {
	t.Parallel()
	d := newDesk(t, map[string]string{"f": "a"})
	before, err := os.Stat(filepath.Join(d.root, "f"))
	d.must(err)
	d.use("multi_edit", `{"path":"f","edits":[{"old_string":"a","new_string":"b"},{"old_string":"b","new_string":"a"}]}`)
	after, err := os.Stat(filepath.Join(d.root, "f"))
	d.must(err)
	if !os.SameFile(before, after) || !before.ModTime().Equal(after.ModTime()) {
		t.Error("the file was written")
	}
}

func TestOneCallTakesUpTo200Edits(t *testing.T) {
	t.Parallel()
	d := newDesk(t, map[string]string{"f": "|"})
	edits := func(n int) string {
		const edit = `{"old_string":"|","new_string":"x|"}`
		return `{"path":"f","edits":[` + strings.Repeat(edit+",", n-1) + edit + `]}`
	}
	d.refuses("multi_edit", edits(201), "not 201")
	d.shows("multi_edit", edits(200), "Edited f in 200 places.")
	d.holds("f", strings.Repeat("x", 200)+"|")
}

func TestHashedEditsAreAllPlacedByTheFileAsItWasRead(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ edits, want string }{
		"a longer line moves no later anchor": {`{"start":"@1","content":"1\n1"},{"start":"@3","content":"3"}`, "1\n1\nb\n3\n"},
		"a range is deleted":                  {`{"start":"@1","end":"@2","content":""}`, "c\n"},
		"a line end alone is a blank line":    {`{"start":"@2","content":"\n"}`, "a\n\nc\n"},
		"insertions keep their order": {
			`{"start":"@1","insert":"after","content":"x"},{"start":"@2","insert":"before","content":"y"}`,
			"a\nx\ny\nb\nc\n",
		},
		"insertions round a replaced line": {
			`{"start":"@2","insert":"after","content":"z"},{"start":"@2","content":"B"},{"start":"@2","insert":"before","content":"y"}`,
			"a\ny\nB\nz\nc\n",
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t, map[string]string{"f": "a\nb\nc\n"})
			at := d.anchors("f")
			edits := strings.NewReplacer("@1", at[0], "@2", at[1], "@3", at[2]).Replace(c.edits)
			d.use("edit_file_hashed", `{"path":"f","edits":[`+edits+`]}`)
			d.holds("f", c.want)
		})
	}
}

func TestOneStaleAnchorStopsEveryEdit(t *testing.T) {
	t.Parallel()
	d := newDesk(t, map[string]string{"f": "a\nb\n"})
	at := d.anchors("f")
	d.use("edit_file", `{"path":"f","old_string":"b","new_string":"b "}`)
	arguments := fmt.Sprintf(`{"path":"f","edits":[{"start":%q,"content":"x"},{"start":%q,"content":"y"}]}`, at[0], at[1])
	d.refuses("edit_file_hashed", arguments, "edit 2: no line has the anchor")
	d.holds("f", "a\nb \n")
}

func TestEmptyOrDeletedFileNeedNotBeReadBeforeAWrite(t *testing.T) {
	t.Parallel()
	d := newDesk(t, map[string]string{"empty": "", "deleted": "old"})
	d.use("read_file", `{"path":"deleted"}`)
	d.must(os.Remove(filepath.Join(d.root, "deleted")))
	for _, name := range []string{"empty", "deleted"} {
		d.use("write_file", `{"path":"`+name+`","content":"new"}`)
		d.holds(name, "new")
	}
}

func TestWriteNeedsTheNameOfAFile(t *testing.T) {
	t.Parallel()
	d := newDesk(t, nil)
	d.refuses("write_file", `{"path":"new/","content":"x"}`, "does not name a file")
	for _, path := range []string{"", ".", "a/.."} {
		d.refuses("write_file", `{"path":"`+path+`","content":"x"}`, ". is a directory")
	}
	if made, err := os.ReadDir(d.root); len(made) > 0 || err != nil {
		t.Errorf("made %v, %v", made, err)
	}
}

func TestMarkerNeverTakesThePlaceOfASecret(t *testing.T) {
	t.Parallel()
	for name, value := range map[string]string{"known to this worker": secret, "known to another": "sk-9876543210"} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t, map[string]string{"f": "key=" + value + "\nport=1\n"})
			d.use("read_file", `{"path":"f"}`)
			d.refuses("write_file", `{"path":"f","content":"key=`+redact.Mark+`\nport=2\n"}`, "use edit_file")
			d.use("edit_file", `{"path":"f","old_string":"port=1","new_string":"port=2"}`)
			d.holds("f", "key="+value+"\nport=2\n")
		})
	}
}

func TestMarkerInANewFileIsWrittenWithAWarning(t *testing.T) {
	t.Parallel()
	d := newDesk(t, nil)
	report := d.use("write_file", `{"path":"f","content":"key=`+redact.Mark+`"}`).Text
	d.holds("f", "key="+redact.Mark)
	if !strings.Contains(report, "lacks the secret") {
		t.Errorf("got %q", report)
	}
}

func TestLineThatWasShownCutShortIsNotWrittenBack(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("x", 20_000)
	d := newDesk(t, map[string]string{"f": long})
	shown := strings.TrimPrefix(d.use("read_file", `{"path":"f"}`).Text, "1\t")
	d.refuses("write_file", fmt.Sprintf(`{"path":"f","content":%q}`, shown), "would lose the rest")
	d.holds("f", long)
}
