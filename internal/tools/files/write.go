package files

import (
	"context"
	"fmt"
	"strings"

	"github.com/reckon/reckon/internal/tools"
)

type writeArgs struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

func writeFile(ctx context.Context, call tools.Call, in writeArgs) (change, error) {
	file, known, err := load(ctx, call, in.Path)
	if err != nil {
		return change{}, err
	}
	if known && isMedia(file.content, true) {
		return wrote(file, in.Content), nil // it was never shown as text, so this is no garbled copy
	}
	doc, err := parseForWriting(file)
	switch {
	case err != nil:
		return change{}, err
	case doc.foreign:
		return change{}, fmt.Errorf("%s: %w, so replacing it would lose its encoding; change ASCII text with edit_file, or convert the file with a command", file.path, errForeign)
	case !known && len(file.content) > 0:
		return change{}, fmt.Errorf("%s exists and you have not read it; read it before you replace it", file.path)
	}
	doc.body = doc.rewrite(doc.body, strings.TrimPrefix(in.Content, doc.mark))
	return wrote(file, doc.String()), nil
}

func wrote(file original, content string) change {
	return change{original: file, next: content, report: fmt.Sprintf("Wrote %d bytes to %s.", len(content), file.path)}
}
