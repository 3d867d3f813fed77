package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/builtin"
	"github.com/reckon/reckon/internal/core/plan"
	"github.com/reckon/reckon/internal/core/run"
	"github.com/reckon/reckon/internal/core/site"
	"github.com/reckon/reckon/internal/durable/crashpoint"
	"github.com/reckon/reckon/internal/durable/effect"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/internal/workspace/snapshot"
)

// rewind is one that is being worked out and made.
type rewind struct {
	admin  *Admin
	asked  agent.Rewind
	record store.Run
	// head and checkpoint are where it leads. With no checkpoint the files stay as they are.
	head       string
	checkpoint string
	// writers are the keys of the undone runs that have checkpoints of the workspace.
	writers []string
	// laterTargets has an entry for each later run in the same workspace: its targets once that has been rewound.
	laterTargets map[string]map[string]string
	// filesGone is set once the workspace is known to have ended with its sandbox.
	filesGone bool
	// outputs are what the run's workspace holds once it has been rewound.
	outputs run.Outputs
	todo    string
	undone  []store.Effect
	out     agent.Rewound
}

// Rewind puts a run's files and conversation back as they were before a turn. The files go
// first: if it is cut short, each is as the run left it or as it should be, and a repeat goes on.
func (a *Admin) Rewind(ctx context.Context, c Caller, in wire.RewindInput) (agent.Rewound, error) {
	record, err := a.findRun(ctx, c, in.Run)
	if err != nil {
		return agent.Rewound{}, err
	}
	if record.Parent != "" {
		return agent.Rewound{}, plan.Invalid("run %s is a child; rewind its parent", record.ID)
	}
	if err := a.mustBeOn(ctx, record.Host); err != nil {
		return agent.Rewound{}, err
	}
	w := &rewind{admin: a, asked: in.Rewind, record: record}
	work := func() error { return w.carryOut(ctx) }
	err = a.whileHolding(ctx, c, hold{session: record.Session, lease: record.Lease, work: work, commit: w.commit})
	return w.out, err
}

func (w *rewind) carryOut(ctx context.Context) error {
	if err := w.admin.Store.Read(ctx, w.workOut); err != nil || w.checkpoint == "" {
		return err
	}
	err := w.restoreFiles(ctx)
	reason, explained := errors.AsType[*agent.Error](err)
	w.filesGone = errors.Is(err, snapshot.ErrNotInSandbox) || explained && reason.Code == agent.CodeSandboxLost
	switch {
	case err == nil:
		w.keepOutputs(ctx)
		return nil
	case !w.filesGone:
		return checkpointError(err)
	case !w.asked.Force:
		return agent.Errorf(agent.CodeConflict, "the checkpoints have gone with their sandbox; force the rewind to go back without the files")
	}
	return w.admin.Store.Read(ctx, w.workOut)
}

func (w *rewind) workOut(tx *store.Tx) error {
	w.out = agent.Rewound{Files: []string{}, Standing: []agent.StandingEffect{}}
	w.undone = nil
	w.writers = nil
	w.laterTargets = map[string]map[string]string{}
	w.record = tx.Run(w.record.Key)
	record := w.record
	number := w.asked.Turn
	if number < 1 || number > record.Step {
		return plan.Invalid("run %s has %d turns, and so no turn %d", record.ID, record.Step, number)
	}
	session := tx.Session(record.Session)
	w.head = tx.Step(record.Key, number).Before
	lineage := tx.Lineage(session.ID, session.Head)
	kept := slices.Index(lineage, w.head)
	if kept < 0 {
		return agent.Errorf(agent.CodeSessionMoved, "the session has been rewound to before turn %d of run %s already", number, record.ID)
	}
	w.todo = builtin.TodoAfter(tx, session.ID, lineage[:kept+1], w.admin.Secrets.Redact)

	runs := tx.SessionRuns(session.ID)
	later := runs[slices.IndexFunc(runs, func(other store.Run) bool { return other.Key == record.Key })+1:]
	if len(later) > 0 && !w.asked.Force {
		return agent.Errorf(agent.CodeSessionMoved, "the session went on with run %s; force the rewind to undo that too", later[0].ID)
	}
	for _, step := range tx.Steps(record.Key, number) {
		w.checkpoint = cmp.Or(w.checkpoint, step.Checkpoint)
	}
	if w.checkpoint != "" {
		w.writers = append(w.writers, record.Key)
	}
	effects := slices.DeleteFunc(tx.RunEffects(record.Key), func(e store.Effect) bool { return e.Call.Step < number })
	for _, other := range later {
		if w.sharesWorkspace(other) {
			w.laterTargets[other.Key] = nil
		}
		if w.sharesWorkspace(other) && other.First != "" {
			w.writers = append(w.writers, other.Key)
			w.checkpoint = cmp.Or(w.checkpoint, other.First)
		}
		effects = append(effects, tx.RunEffects(other.Key)...)
	}
	if w.filesGone {
		w.checkpoint = ""
	}
	return w.sort(tx, tx.WithChildren(effects))
}

func (w *rewind) sharesWorkspace(other store.Run) bool {
	return other.Lease == w.record.Lease && other.Host == w.record.Host
}

// sort tells the effects that are undone from those that will stand.
func (w *rewind) sort(tx *store.Tx, effects []store.Effect) error {
	for _, e := range effects {
		if !effect.MayHaveApplied(e) {
			continue
		}
		restored, err := w.restoresFilesOf(tx, e)
		if err != nil {
			return err
		}
		if restored && w.admin.Runs.TraitsOf(e).FilesOnly {
			w.undone = append(w.undone, e)
			continue
		}
		w.out.StandingCount++
		if len(w.out.Standing) < pageItems {
			standing := agent.StandingEffect{RunID: e.RunID, Turn: e.Call.Step, Tool: e.Tool, Arguments: text.Line(string(e.Arguments), 200)}
			w.out.Standing = append(w.out.Standing, standing)
		}
	}
	return nil
}

// restoresFilesOf reports whether the files that an effect may have changed go back.
func (w *rewind) restoresFilesOf(tx *store.Tx, e store.Effect) (bool, error) {
	if e.RunKey == w.record.Key && w.admin.changesFiles(e) {
		checkpointed := tx.Step(e.RunKey, e.Call.Step).Checkpoint != "" && !w.filesGone
		if !checkpointed && !w.asked.Force {
			return false, agent.Errorf(agent.CodeConflict,
				"turn %d has no checkpoint, since its workspace was over the limits or could not be recorded; force the rewind to go back without those files", e.Call.Step)
		}
		return checkpointed, nil
	}
	if e.Session != w.record.Session {
		return true, nil // a child writes to a copy
	}
	return w.checkpoint != "" && w.sharesWorkspace(tx.Run(e.RunKey)), nil
}

// reachFiles returns the workspace's versions, and which paths the undone runs could write. What has
// changed elsewhere was not their doing, and stays.
func (w *rewind) reachFiles(ctx context.Context) (versions site.Versions, allows func(string) bool, err error) {
	var writers []*run.Run
	for _, key := range w.writers {
		writer, err := w.admin.Runs.Visit(ctx, key)
		if err != nil {
			return nil, nil, err
		}
		writers = append(writers, writer)
	}
	allows = func(path string) bool {
		return slices.ContainsFunc(writers, func(r *run.Run) bool { return r.Plan.Writable.Allows(path) })
	}
	versions, err = writers[0].Versions(ctx)
	return versions, allows, err
}

func (w *rewind) restoreFiles(ctx context.Context) error {
	versions, allows, err := w.reachFiles(ctx)
	if err != nil {
		return err
	}
	now, err := versions.TakeAs(ctx, w.checkpoint)
	if err != nil {
		return err
	}
	paths, err := versions.Changed(ctx, now, w.checkpoint)
	if err != nil {
		return err
	}
	paths = slices.DeleteFunc(paths, func(path string) bool { return !allows(path) })
	if !w.asked.Force && len(paths) > 0 {
		if err := w.refuseToLoseEdits(ctx, versions, now, paths); err != nil {
			return err
		}
	}
	w.out.Files = append(w.out.Files, paths[:min(len(paths), pageItems)]...)
	w.out.FileCount = len(paths)
	err = versions.Restore(ctx, w.checkpoint, allows)
	crashpoint.At("mid-rewind")
	return err
}

// keepOutputs saves anew what would go with a workspace that is on no host. The files have gone back by now,
// so a failure must not keep the conversation from following. What it misses is read from the workspace.
func (w *rewind) keepOutputs(ctx context.Context) {
	if w.record.Host != "" {
		return
	}
	r, err := w.admin.Runs.Visit(ctx, w.record.Key)
	if err != nil {
		return
	}
	_ = r.AtSite(ctx, func(at site.Site) (err error) {
		for key := range w.laterTargets {
			if later, err := w.admin.Runs.Visit(ctx, key); err == nil {
				w.laterTargets[key], _ = later.KeepTargets(ctx, at)
			}
		}
		w.outputs, err = r.KeepOutputs(ctx, at, w.record)
		return err
	})
}

// refuseToLoseEdits refuses if someone has changed one of the sorted paths since the run ended.
func (w *rewind) refuseToLoseEdits(ctx context.Context, versions site.Versions, now string, overwritten []string) error {
	if w.record.Last == "" {
		return agent.Errorf(agent.CodeConflict,
			"run %s did not record its final files, so later edits cannot be told from its own; force the rewind to undo both", w.record.ID)
	}
	edited, err := versions.Changed(ctx, w.record.Last, now)
	if err != nil {
		return err
	}
	lost := slices.DeleteFunc(edited, func(name string) bool {
		_, found := slices.BinarySearch(overwritten, name)
		return !found
	})
	if len(lost) > 0 {
		return agent.Errorf(agent.CodeConflict,
			"files have changed since the run ended; force the rewind to lose those changes: %s", text.Line(strings.Join(lost, ", "), 1<<10))
	}
	return nil
}

// commit leaves the run's own head alone, so that a reset of it finds that the session has moved.
func (w *rewind) commit(tx *store.Tx, session store.Session) {
	if session.Head != w.head && w.out.StandingCount > 0 {
		session.Unheard = append(session.Unheard, w.news())
	}
	session.Head = w.head
	session.Todo = w.todo
	session.Agent = w.record.AgentAt(w.asked.Turn)
	session.TodoChanged = false
	session.Guides = nil
	session.Fresh = false
	session.Suspect = false
	tx.PutSession(session)
	tx.ForgetSeen(session.ID)
	for _, e := range w.undone {
		e.Undone = true
		tx.NoteEffect(e)
	}
	if w.checkpoint == "" {
		return
	}
	for key, targets := range w.laterTargets {
		later := tx.Run(key)
		later.Kept = targets
		tx.PutRun(later)
	}
	record := tx.Run(w.record.Key)
	record.Last = w.checkpoint
	record.Patch = w.outputs.Patch
	record.Kept = w.outputs.Targets
	tx.PutRun(record)
}

// news keeps the model from forgetting the effects that stand.
func (w *rewind) news() string {
	const mostListed = 50
	news := "This conversation was rewound. These calls were made in the part that is gone, and whatever they changed beyond the workspace's files still stands:"
	for _, e := range w.out.Standing[:min(len(w.out.Standing), mostListed)] {
		news += fmt.Sprintf("\n- %s %s", e.Tool, e.Arguments)
	}
	return news
}
