package files

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/reckon/reckon/internal/models/media"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/workspace"
	"github.com/reckon/reckon/policy"
)

const (
	maxLine = 16 << 10
	// maxArtifactPage fits a result even if mending invalid UTF-8 doubles it.
	maxArtifactPage = 30_000
)

type readArgs struct {
	Path string `json:"path"`
	window
	Hashes bool `json:"hashes,omitempty"`
}

func readFile(ctx context.Context, call tools.Call, in readArgs) (tools.Result, error) {
	name, err := locate(ctx, call.Files, in.Path)
	if err != nil {
		return tools.Result{}, err
	}
	// Permission rules judged the name that the model gave.
	if policy.IsCredential(name) && !policy.IsCredential(in.Path) {
		return tools.Result{}, fmt.Errorf("%s leads to the credential file %s; ask for it by that name", in.Path, name)
	}
	content, err := workspace.ReadFile(ctx, call.Files, name, maxFile)
	if err != nil {
		return tools.Result{}, plain(name, err)
	}
	var result tools.Result
	if isMedia(content, in.Hashes) {
		result, err = showMedia(ctx, call, name, content)
	} else {
		result, err = showLines(in, name, content)
	}
	if err != nil {
		return tools.Result{}, err
	}
	result.Seen = map[string]string{name: text.Digest(content)}
	return result, nil
}

// isMedia reports whether content is an image or a PDF. Text is no image, whatever its first bytes
// spell. A PDF can be all text, and is taken as that if the caller means to edit it.
func isMedia(content []byte, forEditing bool) bool {
	mediaType := http.DetectContentType(content)
	switch {
	case !media.Showable(mediaType):
		return false
	case mediaType == media.PDF && !forEditing:
		return true
	}
	return !utf8.Valid(content) || bytes.IndexByte(content, 0) >= 0
}

func showMedia(ctx context.Context, call tools.Call, name string, content []byte) (tools.Result, error) {
	var result tools.Result
	line, err := call.Show(ctx, &result, name, content)
	if err != nil {
		return tools.Result{}, fmt.Errorf("%s cannot be shown: %w", name, err)
	}
	result.Text = line
	return result, nil
}

func showLines(in readArgs, name string, content []byte) (tools.Result, error) {
	doc, err := parseText(name, content)
	if err != nil {
		return tools.Result{}, err
	}
	isNotebook := false
	if !in.Hashes {
		doc, isNotebook = doc.asShown(name)
	}
	result, err := page(in.window, doc.lines(), "[The file is empty.]", func(n int, line string) string {
		label := fmt.Sprint(n)
		if in.Hashes {
			label = anchor(n, line)
		}
		if head := text.Head(line, maxLine); len(head) < len(line) {
			line = fmt.Sprintf("%s[… %d%s", head, len(line)-len(head), clippedLine)
		}
		return label + "\t" + line
	})
	if err == nil && isNotebook {
		result.Text = notebookHelp + result.Text
	}
	return result, err
}

type listArgs struct {
	Path string `json:"path,omitempty"`
	window
}

func listDir(ctx context.Context, call tools.Call, in listArgs) (tools.Result, error) {
	dir, err := locate(ctx, call.Files, in.Path)
	if err != nil {
		return tools.Result{}, err
	}
	entries, err := call.Files.List(ctx, dir)
	if err != nil {
		return tools.Result{}, plain(dir, err)
	}
	return page(in.window, slices.Values(entries), "[The directory is empty.]", func(_ int, entry workspace.Entry) string {
		name := shown(path.Base(entry.Path))
		switch entry.Mode.Type() {
		case 0:
			return fmt.Sprintf("%s\t%d bytes", name, entry.Size)
		case fs.ModeDir:
			return name + "/"
		case fs.ModeSymlink:
			return name + "@"
		default:
			return name + "\tspecial file"
		}
	})
}

// shown quotes a name that could pass for several lines or columns.
func shown(name string) string {
	if strings.ContainsAny(name, "\n\r\t") {
		return fmt.Sprintf("%q", name)
	}
	return name
}

type artifactArgs struct {
	ID     string `json:"id"`
	Offset int    `json:"offset,omitempty"`
	Limit  int    `json:"limit,omitempty"`
}

// readArtifact counts in bytes, since an artifact is often one enormous line.
func readArtifact(ctx context.Context, call tools.Call, in artifactArgs) (tools.Result, error) {
	if in.Offset < 0 || in.Limit < 0 {
		return tools.Result{}, errors.New("offset and limit cannot be negative; leave them out to start from the top")
	}
	content, err := call.LoadArtifact(ctx, in.ID)
	switch {
	case err != nil:
		return tools.Result{}, fmt.Errorf("%w; an id is not a file's path, so copy it from the result that names the artifact", err)
	case len(content) == 0:
		return tools.Result{Text: "[The artifact is empty.]"}, nil
	case isMedia(content, true):
		return tools.Result{}, errors.New("the artifact is an image or a PDF, and read_artifact reads only text")
	case in.Offset >= len(content):
		return tools.Result{}, fmt.Errorf("offset %d is past the end of the artifact's %d bytes; leave it out to start from the top", in.Offset, len(content))
	}
	end := min(in.Offset+min(cmp.Or(in.Limit, maxArtifactPage), maxArtifactPage), len(content))
	for stop := min(end+utf8.UTFMax-1, len(content)); end < stop && !utf8.RuneStart(content[end]); {
		end++
	}
	part := strings.ToValidUTF8(string(content[in.Offset:end]), "\uFFFD")
	if end < len(content) {
		part += fmt.Sprintf("\n[The artifact has %d bytes. Go on with offset %d.]", len(content), end)
	}
	return tools.Result{Text: part}, nil
}
