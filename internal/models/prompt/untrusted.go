package prompt

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/workspace"
	"github.com/reckon/reckon/policy"
)

var untrustedTag = regexp.MustCompile(`(?i)<(\s*/?\s*untrusted)`)

// untrusted fences body in a tag that the body cannot close.
func untrusted(source, body string) string {
	defuse := func(s string) string { return untrustedTag.ReplaceAllString(s, "[$1") }
	return fmt.Sprintf("<untrusted source=%q>\n%s\n</untrusted>", defuse(source), defuse(body))
}

// errUnusable marks a file that is there, but is not to be shown.
var errUnusable = errors.New("it is not a regular file, or it links to credentials")

// skippable tells a fault of one file from a workspace that cannot be reached.
func skippable(err error) bool {
	return slices.ContainsFunc([]error{
		fs.ErrNotExist, fs.ErrPermission, syscall.ENOTDIR, syscall.ELOOP, syscall.ENAMETOOLONG, workspace.ErrOutside, workspace.ErrRefused, errUnusable,
	}, func(fault error) bool { return errors.Is(err, fault) })
}

// readText returns up to limit bytes of a file as clean text, and whether that is all of it.
func readText(ctx context.Context, files workspace.Files, name string, limit int) (content string, whole bool, err error) {
	name, err = files.Resolve(ctx, name)
	if err != nil {
		return "", false, err
	}
	entry, err := files.Stat(ctx, name)
	if err != nil {
		return "", false, err
	}
	if !entry.Mode.IsRegular() || policy.IsCredential(name) {
		return "", false, errUnusable
	}
	file, err := files.Open(ctx, name)
	if err != nil {
		return "", false, err
	}
	defer file.Close()
	decoded := transform.NewReader(file, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
	raw, err := io.ReadAll(io.LimitReader(decoded, int64(limit)+1))
	return strings.TrimSpace(text.Printable(text.Head(string(raw), limit))), len(raw) <= limit, err
}
