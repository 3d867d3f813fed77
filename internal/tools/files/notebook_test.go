package files_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// The notebook is laid out as Jupyter writes one.
const (
	ranCode = `"execution_count": 7,
   "id": "b",
   "metadata": {
    "tags": [
     "slow"
    ]
   },
   "outputs": [
    {"output_type": "stream", "name": "stdout", "text": ["hi\n"]},
    {"output_type": "display_data", "data": {"image/png": "AAAA", "text/plain": ["<Figure>"]}},
    {"output_type": "error", "ename": "E", "evalue": "v", "traceback": ["\u001b[0;31mE\u001b[0m: v"]}
   ],`
	analysis = `{
 "cells": [
  {"cell_type": "markdown", "id": "a", "metadata": {}, "source": "# Caf\u00e9"},
  {
   "cell_type": "code",
   ` + ranCode + `
   "source": [
    "x = 1\n",
    "print(\"hi\")"
   ]
  }
 ],
 "metadata": {"kernelspec": {"name": "python3"}},
 "nbformat": 4,
 "nbformat_minor": 5
}
`
)

func TestNotebookIsReadAndSearchedAsCells(t *testing.T) {
	t.Parallel()
	d := newDesk(t, map[string]string{"n.ipynb": analysis})
	help, got, _ := strings.Cut(d.use("read_file", `{"path":"n.ipynb"}`).Text, "\n")
	want := "1\t<<cell 1: markdown>>\n2\t# Café\n3\t<<cell 2: code>>\n4\tx = 1\n5\tprint(\"hi\")\n" +
		"6\t<<output of cell 2>>\n7\thi\n8\t[image/png, not shown]\n9\t<Figure>\n10\tE: v\n"
	if got != want || !strings.Contains(help, "edit_file") {
		t.Errorf("got %q and %q", got, help)
	}
	d.shows("grep", `{"pattern":"^print\\(\"hi"}`, "n.ipynb:5:print(\"hi\")\n")
	if lines := len(d.anchors("n.ipynb")); lines != strings.Count(analysis, "\n") {
		t.Errorf("with hashes there are %d lines", lines)
	}
}

func TestEditOfACellClearsItsOutputsAndKeepsAllElse(t *testing.T) {
	t.Parallel()
	for _, eol := range []string{"\n", "\r\n"} {
		d := newDesk(t, map[string]string{"n.ipynb": strings.ReplaceAll(analysis, "\n", eol)})
		d.use("edit_file", `{"path":"n.ipynb","old_string":"1\nprint(\"hi\")","new_string":"2\nprint(x < 3)"}`)
		kept, _, _ := strings.Cut(strings.Replace(ranCode, "7", "null", 1), `"outputs"`)
		want := strings.NewReplacer(ranCode, kept+`"outputs": [],`, "x = 1", "x = 2", `\"hi\"`, "x < 3").Replace(analysis)
		d.holds("n.ipynb", strings.ReplaceAll(want, "\n", eol))
	}
}

func TestCellsAreAddedRetypedAndRemovedByTheirHeadings(t *testing.T) {
	t.Parallel()
	d := newDesk(t, map[string]string{"n.ipynb": analysis})
	d.use("multi_edit", `{"path":"n.ipynb","edits":[
		{"old_string":"<<cell 1: markdown>>\n# Café\n","new_string":""},
		{"old_string":"<<cell 2: code>>","new_string":"<<cell new: code>>\nimport os\n<<cell new: code>>\n<<cell 2: raw>>"}]}`)
	content, err := os.ReadFile(d.root + "/n.ipynb")
	d.must(err)
	type cell struct {
		Kind    string `json:"cell_type"`
		ID      string
		Source  []string
		Outputs []struct{}
	}
	var got struct{ Cells []cell }
	d.must(json.Unmarshal(content, &got))
	if len(got.Cells) != 3 || got.Cells[0].ID == "" || got.Cells[0].ID == got.Cells[1].ID {
		t.Fatalf("%s", content)
	}
	want := []cell{
		{"code", got.Cells[0].ID, []string{"import os"}, []struct{}{}},
		{"code", got.Cells[1].ID, []string{}, []struct{}{}},
		{"raw", "b", []string{"x = 1\n", `print("hi")`}, nil},
	}
	if diff := cmp.Diff(want, got.Cells); diff != "" {
		t.Error(diff)
	}
}

func TestNoWriteBreaksANotebook(t *testing.T) {
	t.Parallel()
	d := newDesk(t, map[string]string{"n.ipynb": analysis})
	d.use("read_file", `{"path":"n.ipynb"}`)
	d.refuses("write_file", `{"path":"n.ipynb","content":"x = 2"}`, "valid JSON")
	d.refuses("write_file", `{"path":"new.ipynb","content":"<<cell 1: code>>\nx"}`, "valid JSON")
	d.refuses("edit_file", `{"path":"n.ipynb","old_string":"\"nbformat\": 4,","new_string":"4"}`, "valid JSON")
	d.refuses("edit_file", `{"path":"n.ipynb","old_string":"<<cell 1: markdown>>\n","new_string":""}`, "must begin with")
	d.refuses("edit_file", `{"path":"n.ipynb","old_string":"x = 1","new_string":"<<cell 3: python>>"}`, "must begin with")
	d.refuses("edit_file", `{"path":"n.ipynb","old_string":"x = 1","new_string":"<<cell 2: code>>"}`, "two cells")
	d.refuses("edit_file", `{"path":"n.ipynb","old_string":"<<output of cell 2>>\nhi","new_string":""}`, "cannot be edited")
	d.holds("n.ipynb", analysis)

	d.use("edit_file", `{"path":"n.ipynb","old_string":"python3","new_string":"julia"}`)
	d.holds("n.ipynb", strings.Replace(analysis, "python3", "julia", 1))
}

func TestNotebookThatCannotBeToldBackIsShownAsJSON(t *testing.T) {
	t.Parallel()
	for _, content := range []string{
		`{"nbformat":4,"cells":[{"cell_type":"code","source":"<<cell 1: raw>>"}]}`,
		`{"nbformat":4,"cells":[null]}`, `{"nbformat":4,"cells":[]}`, `{"nbformat":4,"cells":null}`, `{"nbformat":3}`, `<<<<<<< ours`,
	} {
		newDesk(t, map[string]string{"n.ipynb": content}).shows("read_file", `{"path":"n.ipynb"}`, "1\t"+content+"\n")
	}
}

func TestEditThatWouldDamageCellsOrOutputsIsRefused(t *testing.T) {
	t.Parallel()
	d := newDesk(t, map[string]string{"n.ipynb": analysis})
	for edit, reason := range map[string]string{
		`"old_string":"<Figure>","new_string":"<Chart>"`:                    "output cannot be edited",
		`"old_string":"source","new_string":"origin","replace_all":true`:    "Jupyter",
		`"old_string":"metadata","new_string":"about","replace_all":true`:   "Jupyter",
		`"old_string":"output_type","new_string":"kind","replace_all":true`: "Jupyter",
		`"old_string":"Café\n","new_string":"Tea"`:                          "a line of its own",
		`"old_string":"1","new_string":"10","replace_all":true`:             "heading",
		`"old_string":"<<cell 2: code>>","new_string":"<<cell 20: code>>"`:  "no cell 20",
		`"old_string":"x  =  1","new_string":"x = 2"`:                       "in cell 2",
		`"old_string":"a","new_string":"b"`:                                 "in cell 1;",
	} {
		d.refuses("edit_file", `{"path":"n.ipynb",`+edit+`}`, reason)
	}
	d.holds("n.ipynb", analysis)
}
