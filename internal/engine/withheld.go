package engine

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"

	"github.com/reckon/reckon/internal/workspace"
	"github.com/reckon/reckon/policy"
)

// A rule on a path must also hold where no call names the file: in a search, a command, a guide,
// a skill and a citation.

// readable returns the files that the worker may show the model unasked. It leaves any other
// directory than the run's workspace as it is, since rules speak only of that.
func (r *run) readable(files workspace.Files) workspace.Files {
	if local, ok := files.(*workspace.Local); ok && local.Root() != r.plan.Root {
		return files
	}
	return screened(files, policy.NewScreen(r.rules(), "read_file", nil))
}

func screened(files workspace.Files, screen policy.Screen) workspace.Files {
	if screen.Empty() {
		return files
	}
	return &workspace.Screened{Files: files, Hides: screen.Hides}
}

// screenSearch keeps an authorized search from the files below its path that rules protect.
func (c *call) screenSearch(ctx context.Context, tool string) {
	if tool != "grep" && tool != "glob" {
		return
	}
	named := c.paths(ctx)
	if len(named) == 0 {
		named = []string{"."}
	}
	c.site.files = screened(c.site.files, policy.NewScreen(c.rules(), tool, named))
}

// listing looks for what a command must not come upon. It is empty for any other tool, if no
// rule denies reading a path, and if the command would be judged the same without it.
func (c *call) listing(ctx context.Context, tool string) (policy.Listing, error) {
	if tool != runCommand {
		return policy.Listing{}, nil
	}
	screen := policy.NewScreen(policy.Rules{Deny: c.rules().Deny}, "read_file", nil)
	if screen.Empty() || !policy.NeedsListing(policy.Call{Tool: tool, Arguments: c.arguments}) {
		return policy.Listing{}, nil
	}
	return listWithheld(ctx, c.site.files, screen)
}

func listWithheld(ctx context.Context, files workspace.Files, screen policy.Screen) (policy.Listing, error) {
	listing := policy.Listing{Readable: map[string]bool{}}
	hiddenDirs := map[string]bool{}
	var links []string
	for entry, err := range files.Walk(ctx, ".") {
		switch {
		case errors.Is(err, fs.ErrPermission), errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return policy.Listing{}, err
		case hiddenDirs[path.Dir(entry.Path)]:
			hiddenDirs[entry.Path] = entry.Mode.IsDir()
		case screen.Hides(entry.Path):
			hiddenDirs[entry.Path] = entry.Mode.IsDir()
			listing.Withheld = append(listing.Withheld, entry.Path)
		case entry.Mode.Type() == fs.ModeSymlink:
			links = append(links, entry.Path)
		case entry.Mode.IsRegular():
			listing.Readable[entry.Path] = true
		}
	}
	if len(listing.Withheld) == 0 {
		return listing, nil
	}
	leading, err := linksLeadingTo(ctx, files, links, listing.Withheld)
	listing.Withheld = append(listing.Withheld, leading...)
	return listing, err
}

// linksLeadingTo returns the links through which one of paths can be reached: directly, through a
// directory above it, or through more links.
func linksLeadingTo(ctx context.Context, files workspace.Files, links, paths []string) ([]string, error) {
	targets := map[string]string{}
	for _, link := range links {
		// One that is broken or leaves the workspace leads to nothing that a rule names.
		if target, err := files.Resolve(ctx, link); err == nil {
			targets[link] = target
		}
	}
	var leading []string
	for len(paths) > 0 && ctx.Err() == nil {
		var found []string
		for link, target := range targets {
			overlaps := func(other string) bool { return target == "." || within(other, target) || within(target, other) }
			if slices.ContainsFunc(paths, overlaps) {
				found = append(found, link)
				delete(targets, link)
			}
		}
		leading = append(leading, found...)
		paths = found
	}
	return leading, ctx.Err()
}
