package run

import (
	"context"
	"fmt"
	"slices"

	"github.com/reckon/reckon/internal/core/site"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/models/prompt"
)

const (
	// guideBudget is how many bytes of AGENTS.md one call may bring into the context.
	guideBudget = 32 << 10
	// maxGuides is how many such files a session reads.
	maxGuides = 32
)

// showFirstGuides is for a workspace on this host. A child's preflight can run anywhere, and a
// sandbox is yet to be made; their first call in the workspace makes up for it.
func (r *Run) showFirstGuides(ctx context.Context) error {
	if r.Plan.Host != r.keeper.host {
		return nil
	}
	return r.AtSite(ctx, func(at site.Site) error {
		session, err := r.Session(ctx)
		if err != nil {
			return err
		}
		return r.ShowGuides(ctx, at, session, nil)
	})
}

// ShowGuides tells the model of the AGENTS.md files that govern paths, and that it has not seen.
func (r *Run) ShowGuides(ctx context.Context, at site.Site, session store.Session, paths []string) error {
	if r.Plan.Request.Hermetic || len(session.Guides) >= maxGuides {
		return nil
	}
	known := func(file string) bool { return slices.Contains(session.Guides, file) }
	budget := min(guideBudget, r.keeper.models.Window(r.Plan.Model).Size/2) // about an eighth of a small window
	// A guide that cannot be read is no reason to fail a call that has succeeded. The next call tries it again.
	guides, _ := prompt.Guides(ctx, r.Readable(at), paths, known, budget)
	if len(guides) == 0 {
		return nil
	}
	return r.Update(ctx, func(s *State) {
		for _, guide := range guides {
			if slices.Contains(s.Session.Guides, guide.Path) {
				continue
			}
			s.Session.Guides = append(s.Session.Guides, guide.Path)
			message := chat.Message{Role: chat.User, Text: r.Redact(guide.Text), Guide: guide.Path}
			s.Tx.Tell(r.Key, fmt.Sprint("guide ", s.Run.Compacted, guide.Path), message)
		}
	})
}

// KeepGuidesIn forgets the guides that a new context lacks, so that each is shown again when it is
// next needed.
func (s *State) KeepGuidesIn(messages []chat.Message) {
	s.Session.Guides = slices.DeleteFunc(s.Session.Guides, func(file string) bool { return !prompt.HasGuide(messages, file) })
}
