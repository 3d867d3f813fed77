package page

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	udiff "github.com/aymanbagabas/go-udiff"

	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/text"
)

// maxDiffedBytes bounds the time that comparing two texts takes.
const maxDiffedBytes = 64 << 10

// block is one of a call's arguments, or two that are shown as a diff.
type block struct {
	Name string
	Text string
	Diff []diffLine
}

// Short reports whether the block fits beside its name.
func (b block) Short() bool {
	return len(b.Text) <= 80 && !strings.Contains(b.Text, "\n") && b.Name != "command"
}

// diffLine has a class of the style sheet's.
type diffLine struct{ Class, Text string }

// arguments shows all of a call's, since a person who approves it must see all that will be run.
func arguments(raw string) []block {
	fields, isObject := plainjson.Fields([]byte(raw))
	if !isObject {
		return []block{{Name: "arguments", Text: text.Printable(raw)}}
	}
	return blocksOf(fields, "")
}

func blocksOf(fields []plainjson.Field, prefix string) (blocks []block) {
	old, hasOld := onlyString(fields, "old_string")
	updated, hasNew := onlyString(fields, "new_string")
	change := compare(old, updated)
	isEdit := hasOld && hasNew && len(change) > 0
	for _, field := range fields {
		var edits []json.RawMessage
		switch {
		case isEdit && field.Name == "old_string":
			blocks = append(blocks, block{Name: prefix + "change", Diff: change})
		case isEdit && field.Name == "new_string":
		case prefix == "" && field.Name == "edits" && json.Unmarshal(field.Value, &edits) == nil && len(edits) > 0:
			blocks = append(blocks, blocksOfEdits(edits)...)
		default:
			blocks = append(blocks, block{Name: text.Line(prefix+field.Name, 200), Text: text.Printable(field.Text)})
		}
	}
	return blocks
}

func blocksOfEdits(edits []json.RawMessage) (blocks []block) {
	for i, edit := range edits {
		name := fmt.Sprintf("edit %d", i+1)
		if fields, isObject := plainjson.Fields(edit); isObject {
			blocks = append(blocks, blocksOf(fields, name+": ")...)
		} else {
			blocks = append(blocks, block{Name: name, Text: text.Printable(string(edit))})
		}
	}
	return blocks
}

// onlyString returns a field that is a string, and is given once.
func onlyString(fields []plainjson.Field, name string) (string, bool) {
	named := slices.DeleteFunc(slices.Clone(fields), func(f plainjson.Field) bool { return f.Name != name })
	if len(named) != 1 || !named[0].IsString() {
		return "", false
	}
	return named[0].Text, true
}

// compare shows every line, changed or not. It returns nil for texts that are equal or too long.
func compare(old, updated string) []diffLine {
	if len(old)+len(updated) > maxDiffedBytes {
		return nil
	}
	old += "\n"
	updated += "\n"
	unified, _ := udiff.ToUnified("", "", old, udiff.Lines(old, updated), maxDiffedBytes) // its own edits fit
	lines := diffLines(unified)
	const header = 3
	return lines[min(len(lines), header):]
}

func diffLines(patch string) (lines []diffLine) {
	inHunk := false
	for line := range strings.Lines(text.Printable(patch)) {
		var class string
		inHunk = strings.HasPrefix(line, "@@") || inHunk && !strings.HasPrefix(line, "diff ")
		switch {
		case !inHunk || line[0] == '@':
			class = "about"
		case line[0] == '+':
			class = "added"
		case line[0] == '-':
			class = "removed"
		}
		lines = append(lines, diffLine{Class: class, Text: line})
	}
	return lines
}

// brief puts arguments on one line.
func brief(raw string) string {
	fields, isObject := plainjson.Fields([]byte(raw))
	if !isObject {
		return text.Line(raw, 160)
	}
	var values []string
	for _, field := range fields {
		values = append(values, text.Line(field.Text, 160))
	}
	return text.Line(strings.Join(values, " · "), 160)
}

// editable returns the fields of a form that changes the arguments.
func editable(raw string) []plainjson.Field {
	fields, _ := plainjson.Fields([]byte(raw))
	return fields
}
