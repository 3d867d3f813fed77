package files

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/reckon/reckon/internal/durable/proof"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/workspace"
)

// intent is the journal's record of a write: enough to tell later whether it was made.
type intent struct {
	fileIntent
	// Stamp is the first file's before the write. See [workspace.Files.Stamp].
	Stamp string `json:"stamp,omitempty"`
	// Others are renamed after the first file, so none is written unless that one is.
	Others []fileIntent `json:"others,omitempty"`
}

type fileIntent struct {
	Path    string `json:"path"`
	Before  string `json:"before"`
	After   string `json:"after"`
	Staging string `json:"staging"`
	Report  string `json:"report"`
}

func (i intent) files() []fileIntent { return append([]fileIntent{i.fileIntent}, i.Others...) }

func (i intent) result() tools.Result {
	result := tools.Result{Seen: map[string]string{}}
	var reports []string
	for _, file := range i.files() {
		result.Seen[file.Path] = file.After
		if file.Before == file.After {
			reports = append(reports, file.Path+" already has that content.")
			continue
		}
		reports = append(reports, file.Report)
		result.Changed = append(result.Changed, file.Path)
	}
	result.Text = strings.Join(reports, "\n")
	if len(result.Changed) == 0 {
		result.Harmless = proof.NothingHappened(proof.NothingToChange)
	}
	return result
}

// probe tells whether a lost write was made. It leaves a staging file where it is, as evidence.
func probe(ctx context.Context, call tools.Call, encoded json.RawMessage) (tools.Finding, error) {
	if len(encoded) == 0 { // an action that had nothing to write
		return tools.Finding{NotApplied: proof.NothingHappened(proof.NothingToChange)}, nil
	}
	var record intent
	if err := json.Unmarshal(encoded, &record); err != nil {
		return tools.Finding{}, fmt.Errorf("reading the write's intent: %w", err)
	}
	if files, far := call.Files.(workspace.Fencer); far {
		if err := files.Fence(ctx, record.Staging); err != nil {
			return tools.Finding{}, err
		}
	}
	var notes []string
	var old, written int
	files := record.files()
	for _, file := range files {
		switch now, _, err := workspace.Digest(ctx, call.Files, file.Path); {
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			return tools.Finding{}, plain(file.Path, err)
		case now == file.After:
			written++
			notes = append(notes, file.Path+" has the new content")
		case now == file.Before:
			old++
			notes = append(notes, file.Path+" is as it was before the write")
		default:
			notes = append(notes, file.Path+" has neither the old content nor the new")
		}
	}
	staging := path.Join(path.Dir(record.Path), record.Staging)
	_, err := call.Files.Stat(ctx, staging)
	leftover := err == nil
	if leftover {
		notes = append(notes, "the staging file "+staging+" was left behind")
	}

	// Old content alone proves nothing, since the write may have been made and then undone. The
	// rename would have used up the staging file, and changed the stamp for good.
	var finding tools.Finding
	switch {
	case written == len(files):
		finding = tools.Finding{Applied: true, Result: record.result()}
	case old < len(files):
	case leftover || record.untouched(ctx, call.Files):
		finding.NotApplied = proof.NothingHappened(proof.RenameNotMade)
	default:
		notes = append(notes, "but it or its directory has been touched since, so the write may have been made and undone")
	}
	finding.Note = strings.Join(notes, "; ")
	return finding, nil
}

func (i intent) untouched(ctx context.Context, files workspace.Files) bool {
	now, err := files.Stamp(ctx, i.Path)
	return err == nil && i.Stamp != "" && now == i.Stamp
}
