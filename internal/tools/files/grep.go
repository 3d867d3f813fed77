package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/reckon/reckon/internal/parse/regex"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/workspace"
)

const (
	maxSearched = 8 << 20
	// maxExcerpt is how much of a matching line is shown.
	maxExcerpt   = 500
	defaultFinds = 200
	// readAhead files are read at once, since in a sandbox each is a round trip.
	readAhead = 16
)

type grepArgs struct {
	Pattern    string `json:"pattern"`
	Path       string `json:"path,omitempty"`
	Glob       string `json:"glob,omitempty"`
	IgnoreCase bool   `json:"ignore_case,omitempty"`
	FilesOnly  bool   `json:"files_only,omitempty"`
	Offset     int    `json:"offset,omitempty"`
	Limit      int    `json:"limit,omitempty"`
}

// search is one grep under way.
type search struct {
	files     workspace.Files
	pattern   *regex.Regexp
	filesOnly bool
	// err is why matches ended early.
	err error
}

func grep(ctx context.Context, call tools.Call, in grepArgs) (tools.Result, error) {
	if in.Pattern == "" || len(in.Pattern) > regex.MaxBytes {
		return tools.Result{}, fmt.Errorf("pattern must have 1 to %d bytes; to list files, use glob", regex.MaxBytes)
	}
	if in.IgnoreCase {
		in.Pattern = "(?i)" + in.Pattern
	}
	pattern, err := regex.Compile(in.Pattern)
	if errors.Is(err, regex.ErrTooLarge) {
		return tools.Result{}, err
	}
	if err != nil {
		return tools.Result{}, fmt.Errorf("%w; pattern is an RE2 expression, without lookaround, so to find ( [ * or + put a backslash before it", err)
	}
	found, err := find(ctx, call.Files, in.Path, cmp.Or(in.Glob, "*"))
	if err != nil {
		return tools.Result{}, err
	}
	var paths []string
	oversized := 0
	for _, entry := range found {
		if entry.Size > maxSearched {
			oversized++
		} else if entry.Mode.IsRegular() {
			paths = append(paths, entry.Path)
		}
	}
	s := search{files: call.Files, pattern: pattern, filesOnly: in.FilesOnly}
	part := window{in.Offset, cmp.Or(in.Limit, defaultFinds)}
	result, err := page(part, s.matches(ctx, paths), "[No line matches.]\n", func(_ int, match string) string { return match })
	if err := cmp.Or(s.err, err); err != nil {
		return tools.Result{}, err
	}
	if oversized > 0 {
		result.Text += fmt.Sprintf("[Files over %d MiB were not searched: %d of them.]\n", maxSearched>>20, oversized)
	}
	if screened, ok := call.Files.(*workspace.Screened); ok && screened.PassedOver() {
		result.Text += "[Files that a permission rule withholds were not searched.]\n"
	}
	return result, nil
}

func (s *search) matches(ctx context.Context, paths []string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for batch := range slices.Chunk(paths, readAhead) {
			var docs []document
			docs, s.err = s.read(ctx, batch)
			if s.err != nil {
				return
			}
			for i, doc := range docs {
				if !s.scan(ctx, batch[i], doc, yield) {
					return
				}
			}
		}
	}
}

// read returns an empty document for a file that is binary or cannot be read.
func (s *search) read(ctx context.Context, paths []string) ([]document, error) {
	docs := make([]document, len(paths))
	var group errgroup.Group
	for i, path := range paths {
		group.Go(func() error {
			content, err := workspace.ReadFile(ctx, s.files, path, maxSearched)
			if unreadable(err) || errors.Is(err, workspace.ErrTooLarge) {
				return nil
			}
			docs[i], _ = parseText(path, content)
			return err
		})
	}
	return docs, cmp.Or(group.Wait(), ctx.Err())
}

func (s *search) scan(ctx context.Context, path string, doc document, yield func(string) bool) bool {
	n := 0
	for line := range doc.lines() {
		n++
		at, err := s.pattern.Index(line, ctx.Err)
		if err != nil {
			s.err = err
			return false
		}
		if at < 0 {
			continue
		}
		if s.filesOnly {
			return yield(shown(path))
		}
		if !yield(fmt.Sprintf("%s:%d:%s", shown(path), n, excerpt(line, at))) {
			return false
		}
	}
	return true
}

// excerpt cuts a long line down to the part around offset at.
func excerpt(line string, at int) string {
	if lead := text.Tail(line[:at], maxExcerpt/4); len(line) > maxExcerpt && len(lead) < at {
		line = "…" + lead + line[at:]
	}
	return text.Clip(line, maxExcerpt)
}
