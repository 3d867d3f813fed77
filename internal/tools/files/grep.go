package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"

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
	// A batch of files is read at once, since in a sandbox each request is a round trip.
	maxBatchBytes = 8 << 20
	maxBatchFiles = 2000
	// maxReaders is how many files are read side by side.
	maxReaders = 16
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
	left      *skipped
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
	files, err := prefetch(ctx, call.Files, in.Path, "*"+literalEnd(in.Glob))
	if err != nil {
		return tools.Result{}, err
	}
	s := search{files: files, pattern: pattern, filesOnly: in.FilesOnly, left: newSkipped(call)}
	found, err := find(ctx, files, in.Path, cmp.Or(in.Glob, "*"), s.left)
	if err != nil {
		return tools.Result{}, err
	}
	part := window{in.Offset, cmp.Or(in.Limit, defaultFinds)}
	result, err := page(part, s.matches(ctx, s.batches(found)), "[No line matches.]\n", func(_ int, match string) string { return match })
	if err := cmp.Or(s.err, err); err != nil {
		return tools.Result{}, err
	}
	result.Text = s.left.after(result.Text)
	return result, nil
}

// literalEnd returns what the name of every file that matches a glob ends in.
func literalEnd(glob string) string {
	return text.Tail(glob[strings.LastIndexAny(glob, `/\*?[]{}`)+1:], maxPattern)
}

// batches groups the paths of the files that can be searched.
func (s *search) batches(entries []workspace.Entry) [][]string {
	var all [][]string
	var batch []string
	var size int64
	for _, entry := range entries {
		switch {
		case !entry.Mode.IsRegular():
			s.left.add(link, entry.Path)
		case entry.Size > maxSearched:
			s.left.add(oversized, entry.Path)
		default:
			batch = append(batch, entry.Path)
			size += entry.Size
		}
		if size >= maxBatchBytes || len(batch) == maxBatchFiles {
			all = append(all, batch)
			batch = nil
			size = 0
		}
	}
	return append(all, batch)
}

func (s *search) matches(ctx context.Context, batches [][]string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, batch := range batches {
			var files []fetched
			files, s.err = s.read(ctx, batch)
			if s.err != nil {
				return
			}
			for i, file := range files {
				doc, isText := s.textOf(batch[i], file)
				if isText && !s.scan(ctx, batch[i], doc, yield) {
					return
				}
			}
		}
	}
}

// fetched is a file's content, or a fault that concerns only that file.
type fetched struct {
	content []byte
	err     error
}

func (s *search) read(ctx context.Context, paths []string) ([]fetched, error) {
	var atHand map[string][]byte
	all, _ := workspace.Unscreen(s.files) // find has left out what is withheld
	if remote, ok := all.(workspace.Prefetcher); ok {
		var err error
		atHand, err = remote.PrefetchFiles(ctx, paths)
		if err != nil {
			return nil, err
		}
	}
	files := make([]fetched, len(paths))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxReaders)
	for i, path := range paths {
		if content, ok := atHand[path]; ok {
			files[i].content = content
			continue
		}
		group.Go(func() error {
			content, err := workspace.ReadFile(ctx, s.files, path, maxSearched)
			files[i] = fetched{content, err}
			if unreadable(err) || errors.Is(err, workspace.ErrTooLarge) {
				err = nil
			}
			return cmp.Or(err, ctx.Err())
		})
	}
	return files, group.Wait()
}

// textOf notes why a file is left out, if it is.
func (s *search) textOf(path string, file fetched) (doc document, isText bool) {
	switch {
	case errors.Is(file.err, workspace.ErrTooLarge):
		s.left.add(oversized, path)
		return document{}, false
	case file.err != nil:
		s.left.add(cannotBeRead, path)
		return document{}, false
	}
	doc, err := parseText(path, file.content)
	if err != nil {
		s.left.add(binary, path)
		return document{}, false
	}
	doc, _ = doc.asShown(path)
	return doc, true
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
