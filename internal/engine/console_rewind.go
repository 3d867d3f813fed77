package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/crashpoint"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/wire"
)

// fileTools change nothing but files in the workspace.
var fileTools = []string{"write_file", "edit_file", "multi_edit", "edit_file_hashed", childMerge, string(wire.KindTarget)}

// rewinding is a rewind that has been worked out.
type rewinding struct {
	agent.Rewind
	run store.Run
	// head and checkpoint are where it leads. With no checkpoint the files stay as they are.
	head, checkpoint string
	todo             string
	undone           []store.Effect
	out              agent.Rewound
}

// Rewind puts a run's files and conversation back as they were before a turn. The files go
// first: if it is cut short, each is as the run left it or as it should be, and a repeat goes on.
func (c Console) Rewind(ctx context.Context, in wire.RewindInput) (agent.Rewound, error) {
	record, err := c.findRun(ctx, in.Run)
	if err != nil {
		return agent.Rewound{}, err
	}
	if record.Parent != "" {
		return agent.Rewound{}, invalid("run %s is a child; rewind its parent", record.ID)
	}
	if err := c.at(ctx, record.Host); err != nil {
		return agent.Rewound{}, err
	}
	w := &rewinding{Rewind: in.Rewind, run: record, out: agent.Rewound{Files: []string{}, Standing: []agent.StandingEffect{}}}
	err = c.hold(ctx, record.Session, record.Lease, func() error {
		if err := c.Store.Read(ctx, w.plan); err != nil || w.checkpoint == "" {
			return err
		}
		return checkpointError(c.restore(ctx, w))
	}, w.commit)
	return w.out, err
}

func (w *rewinding) plan(tx *store.Tx) error {
	w.run, _ = tx.Run(w.run.Key)
	if w.Turn < 1 || w.Turn > w.run.Step {
		return invalid("run %s has %d turns, and so no turn %d", w.run.ID, w.run.Step, w.Turn)
	}
	session, _ := tx.Session(w.run.Session)
	steps, lineage := tx.Steps(w.run.Key, w.Turn), tx.Lineage(session.ID, session.Head)
	w.head = steps[0].Before
	kept := slices.Index(lineage, w.head)
	if kept < 0 {
		return agent.Errorf(agent.CodeSessionMoved, "the session has been rewound to before turn %d of run %s already", w.Turn, w.run.ID)
	}
	w.todo = lastTodo(tx, session.ID, lineage[:kept+1])

	runs := tx.SessionRuns(session.ID)
	later := runs[slices.IndexFunc(runs, func(r store.Run) bool { return r.Key == w.run.Key })+1:]
	if len(later) > 0 && !w.Force {
		return agent.Errorf(agent.CodeSessionMoved, "the session went on with run %s; force the rewind to undo that too", later[0].ID)
	}
	for _, step := range steps {
		w.checkpoint = cmp.Or(w.checkpoint, step.Checkpoint)
	}
	effects := slices.DeleteFunc(tx.RunEffects(w.run.Key), func(e store.Effect) bool { return e.Call.Step < w.Turn })
	for _, run := range later {
		if run.Lease == w.run.Lease && run.Host == w.run.Host {
			w.checkpoint = cmp.Or(w.checkpoint, run.First)
		}
		effects = append(effects, tx.RunEffects(run.Key)...)
	}
	return w.survey(tx, effects)
}

// survey lists the effects that will stand, the children's too.
func (w *rewinding) survey(tx *store.Tx, effects []store.Effect) error {
	for _, e := range withChildren(tx, effects) {
		undone := w.checkpoint != ""
		if e.RunKey == w.run.Key && changesFiles(e) {
			step, _ := tx.Step(e.RunKey, e.Call.Step)
			if undone = step.Checkpoint != ""; !undone && !w.Force {
				return agent.Errorf(agent.CodeConflict, "turn %d has no checkpoint, since its workspace is remote or over the limits; force the rewind to go back without those files", e.Call.Step)
			}
		} else if e.Session != w.run.Session && w.run.Host != "" {
			undone = true // a child writes to a copy
		} else if later, _ := tx.Run(e.RunKey); later.Lease != w.run.Lease || later.Host != w.run.Host {
			undone = false // it worked somewhere else
		}
		if !mayHaveApplied(e) {
			continue
		}
		if undone && slices.Contains(fileTools, e.Tool) {
			w.undone = append(w.undone, e)
			continue
		}
		if w.out.StandingCount++; len(w.out.Standing) < pageItems {
			w.out.Standing = append(w.out.Standing, agent.StandingEffect{RunID: e.RunID, Turn: e.Call.Step, Tool: e.Tool, Arguments: text.Line(string(e.Arguments), 200)})
		}
	}
	return nil
}

// lastTodo returns the to-do list as it stood after the last of these entries.
func lastTodo(tx *store.Tx, session string, lineage []string) string {
	var results []chat.Message // of the calls in the entry before
	for _, hash := range slices.Backward(lineage) {
		entry := tx.Entry(session, hash)
		if entry.Base && len(entry.Messages) == 0 {
			break
		} else if entry.Base || len(entry.Messages) == 0 {
			continue
		}
		for i, call := range slices.Backward(entry.Messages[0].Calls) {
			if call.Name == "todo_write" && i < len(results) {
				if list, written := strings.CutPrefix(results[i].Text, "The to-do list is now:\n"); written {
					return list
				}
			}
		}
		results = entry.Messages
	}
	return ""
}

func (c Console) restore(ctx context.Context, w *rewinding) error {
	if err := unmoved(w.run.Lease); err != nil {
		return err
	}
	now, err := c.vault.TakeAs(ctx, w.run.Lease, w.checkpoint)
	if err != nil {
		return err
	}
	paths, err := c.vault.Changed(now, w.checkpoint)
	if err != nil {
		return err
	}
	if !w.Force && len(paths) > 0 {
		if w.run.Last == "" {
			return agent.Errorf(agent.CodeConflict, "run %s did not record its final files, so later edits cannot be told from its own; force the rewind to undo both", w.run.ID)
		}
		edited, err := c.vault.Changed(w.run.Last, now)
		if err != nil {
			return err
		}
		edited = slices.DeleteFunc(edited, func(path string) bool {
			_, overwritten := slices.BinarySearch(paths, path)
			return !overwritten
		})
		if len(edited) > 0 {
			return agent.Errorf(agent.CodeConflict, "files have changed since the run ended; force the rewind to lose those changes: %s", text.Line(strings.Join(edited, ", "), 1<<10))
		}
	}
	w.out.Files, w.out.FileCount = append(w.out.Files, paths[:min(len(paths), pageItems)]...), len(paths)
	err = c.vault.Restore(ctx, w.run.Lease, w.checkpoint)
	crashpoint.At("mid-rewind")
	return err
}

// commit leaves the run's own head alone, so that a reset of it finds that the session has moved.
func (w *rewinding) commit(tx *store.Tx, session store.Session) {
	if session.Head != w.head && w.out.StandingCount > 0 {
		news := "This conversation was rewound. These calls were made in the part that is gone, and whatever they changed beyond the workspace's files still stands:"
		for _, e := range w.out.Standing[:min(len(w.out.Standing), 50)] {
			news += fmt.Sprintf("\n- %s %s", e.Tool, e.Arguments)
		}
		session.Unheard = append(session.Unheard, news)
	}
	session.Head, session.Todo, session.Guides, session.Fresh = w.head, w.todo, nil, false
	session.Suspect = false
	for _, e := range w.undone {
		e.Undone = true
		tx.PutEffect(e)
	}
	tx.ForgetSeen(session.ID)
	tx.PutSession(session)
	if w.checkpoint != "" {
		run, _ := tx.Run(w.run.Key)
		run.Last, run.Patch = w.checkpoint, ""
		tx.PutRun(run)
	}
}
