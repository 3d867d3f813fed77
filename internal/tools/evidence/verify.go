package evidence

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/reckon/reckon/internal/text"
	filetools "github.com/reckon/reckon/internal/tools/files"
	"github.com/reckon/reckon/internal/workspace"
	"github.com/reckon/reckon/policy"
)

// Verify checks a report that matches [Schema] and returns it as it is to be recorded, with an
// excerpt and digests for each citation. An error is a refusal, worded for the model. A report
// that is not completed is never refused for its citations: its faults are recorded with it.
func Verify(ctx context.Context, files workspace.Files, frozen []byte, submitted json.RawMessage) (json.RawMessage, error) {
	v := verifier{files: files, room: maxExcerptBytes}
	if err := json.Unmarshal(frozen, &v.base); err != nil {
		return nil, fmt.Errorf("reading the baseline: %w", err)
	}
	var in report
	if err := json.Unmarshal(submitted, &in); err != nil {
		return nil, fmt.Errorf("invalid report: %w", err)
	}
	if !slices.Contains([]status{completed, blocked, needsDecision}, in.Status) {
		return nil, fmt.Errorf("status must be %s, %s or %s", completed, blocked, needsDecision)
	}

	out := report{Status: in.Status, Summary: text.Clip(in.Summary, maxSummary), Citations: []citation{}}
	if len(in.Citations) > maxCitations {
		out.Dropped = append(out.Dropped, fmt.Sprintf("there are %d citations, and the limit is %d", len(in.Citations), maxCitations))
		in.Citations = in.Citations[:maxCitations]
	}
	for i, claimed := range in.Citations {
		if cited, err := v.cite(ctx, claimed); err != nil {
			out.Dropped = append(out.Dropped, fmt.Sprintf("citation %d: %s", i+1, text.Line(err.Error(), 500)))
		} else {
			out.Citations = append(out.Citations, cited)
		}
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	slices.Sort(v.drift)
	out.Drift = slices.Compact(v.drift)
	if err := out.refusal(); err != nil {
		return nil, err
	}
	return json.Marshal(out)
}

func (r report) refusal() error {
	switch {
	case r.Status != completed:
		return nil
	case len(r.Drift) > 0:
		return fmt.Errorf("%s changed after you began; cite other files, or report %s", strings.Join(r.Drift, ", "), blocked)
	case len(r.Dropped) > 0:
		return errors.New(strings.Join(r.Dropped, "; "))
	case len(r.Citations) == 0:
		return fmt.Errorf("a completed report needs 1 to %d citations", maxCitations)
	}
	return nil
}

type verifier struct {
	files workspace.Files
	base  baseline
	// room is how many more bytes of excerpts the report may have.
	room  int
	drift []string
}

func (v *verifier) cite(ctx context.Context, c citation) (citation, error) {
	path, content, err := v.read(ctx, c.Path)
	if err != nil {
		return citation{}, err
	}
	excerpt, err := cut(filetools.AsShown(path, content), c.StartLine, c.EndLine)
	if err != nil {
		return citation{}, fmt.Errorf("%s: %w", path, err)
	}
	if len(excerpt) > v.room {
		return citation{}, fmt.Errorf("%s: the excerpts pass %d bytes in all; cite fewer lines", path, maxExcerptBytes)
	}
	v.room -= len(excerpt)
	c.Path = path
	c.Claim = text.Clip(c.Claim, maxClaim)
	c.Excerpt = excerpt
	c.ExcerptSHA256 = text.Digest(excerpt)
	c.FileSHA256 = text.Digest(content)
	return c, nil
}

// read returns a cited file and its resolved path, and notes whether it has drifted.
func (v *verifier) read(ctx context.Context, name string) (path string, content []byte, err error) {
	path, err = workspace.Clean(v.files.Root(), name)
	if err != nil {
		return "", nil, err
	}
	path, err = v.files.Resolve(ctx, path)
	if err != nil {
		return "", nil, err
	}
	// An excerpt would be a read that nobody approved.
	if policy.IsCredential(path) || workspace.InGit(path) {
		return "", nil, fmt.Errorf("%s cannot be cited, being a credential or part of .git", path)
	}
	content, err = workspace.ReadFile(ctx, v.files, path, maxFile)
	if err != nil {
		if errors.Is(err, fs.ErrNotExist) && v.base.Files[path] != nil {
			v.drift = append(v.drift, path)
		}
		return "", nil, err
	}
	entry, err := v.files.Stat(ctx, path)
	if err == nil && !v.base.holds(entry, text.Digest(content)) {
		v.drift = append(v.drift, path)
	}
	return path, content, err
}

// cut returns the lines from first to last as a model reads them: LF line ends, and no BOM.
func cut(content []byte, first, last int) (string, error) {
	switch {
	case bytes.IndexByte(content, 0) >= 0 || !utf8.Valid(content):
		return "", errors.New("it is not UTF-8 text")
	case first < 1 || last < first:
		return "", fmt.Errorf("%d to %d is not a range of lines, which count from 1", first, last)
	case last-first >= maxLines:
		return "", fmt.Errorf("%d to %d is more than %d lines", first, last, maxLines)
	}
	var excerpt strings.Builder
	n := 0
	for line := range bytes.Lines(bytes.TrimPrefix(content, []byte("\uFEFF"))) {
		n++
		if n >= first {
			excerpt.Write(line)
		}
		if n == last {
			return strings.ReplaceAll(excerpt.String(), "\r\n", "\n"), nil
		}
	}
	return "", fmt.Errorf("it has no line %d, only %d lines", last, n)
}

// Stale returns, in order, the cited files that have changed or gone since [Verify] recorded
// the report.
func Stale(ctx context.Context, files workspace.Files, recorded json.RawMessage) ([]string, error) {
	var r report
	if err := json.Unmarshal(recorded, &r); err != nil {
		return nil, fmt.Errorf("reading the recorded report: %w", err)
	}
	var stale []string
	for _, c := range r.Citations {
		same, err := unchanged(ctx, files, c)
		if err != nil {
			return nil, err
		}
		if !same {
			stale = append(stale, c.Path)
		}
	}
	slices.Sort(stale)
	return slices.Compact(stale), nil
}

func unchanged(ctx context.Context, files workspace.Files, c citation) (bool, error) {
	switch entry, err := files.Stat(ctx, c.Path); {
	case unreadable(err), errors.Is(err, workspace.ErrOutside), errors.Is(err, syscall.ENOTDIR):
		return false, nil
	case err != nil:
		return false, err
	case !entry.Mode.IsRegular() || entry.Size > maxFile:
		return false, nil
	}
	digest, _, err := workspace.Digest(ctx, files, c.Path)
	return digest == c.FileSHA256, err
}
