package dispatch

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"

	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/workspace"
	"github.com/reckon/reckon/policy"
)

// A rule on a path must also hold where no call names the file: in a search, and in a command.

// searchable returns the files that an authorized search may read: not those below its path that
// rules protect.
func (a *attempt) searchable() workspace.Files {
	named := a.judgedPaths
	if len(named) == 0 {
		named = []string{"."}
	}
	return run.Screened(a.site, policy.NewScreen(a.run.Rules(), a.call.Tool, named))
}

// listing looks for what a command must not come upon. It is empty for a call that can show no file,
// and if no rule denies reading a path.
func (a *attempt) listing(ctx context.Context, tool string) (policy.Listing, error) {
	if a.site == nil {
		return policy.Listing{}, nil
	}
	screen := policy.NewScreen(policy.Rules{Deny: a.run.Rules().Deny}, "read_file", nil)
	if screen.Empty() || !policy.NeedsListing(policy.Call{Tool: tool, Arguments: a.arguments}) {
		return policy.Listing{}, nil
	}
	return listWithheld(ctx, a.site, screen)
}

func listWithheld(ctx context.Context, all workspace.Files, screen policy.Screen) (policy.Listing, error) {
	listing := policy.Listing{Readable: map[string]bool{}}
	hiddenDirs := map[string]bool{}
	var links []string
	for entry, err := range all.Walk(ctx, ".") {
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
	leading, err := linksLeadingTo(ctx, all, links, listing.Withheld)
	listing.Withheld = append(listing.Withheld, leading...)
	return listing, err
}

// linksLeadingTo returns the links through which one of paths can be reached: directly, through a
// directory above it, or through more links.
func linksLeadingTo(ctx context.Context, all workspace.Files, links, paths []string) ([]string, error) {
	targets := map[string]string{}
	for _, link := range links {
		// One that is broken or leaves the workspace leads to nothing that a rule names.
		if target, err := all.Resolve(ctx, link); err == nil {
			targets[link] = target
		}
	}
	var leading []string
	for len(paths) > 0 && ctx.Err() == nil {
		var found []string
		for link, target := range targets {
			overlaps := func(other string) bool {
				return target == "." || workspace.Within(other, target) || workspace.Within(target, other)
			}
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
