package store

import (
	"fmt"
	"slices"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
	"github.com/reckon/reckon/internal/wire"
)

// Step is a model's reply and what the run made of it.
type Step struct {
	Reply wire.AskModelOutput `json:"reply"`
	Calls []chat.Call         `json:"calls,omitempty"`
	// Withheld, if set, answers each of the calls in place of a dispatch.
	Withheld string `json:"withheld,omitempty"`
	// Failure, if set, ends the run at this step.
	Failure *agent.Error `json:"failure,omitempty"`
	// Before is the session's head when the model was asked.
	Before string `json:"before"`
	// Checkpoint is the workspace before the step changed it.
	Checkpoint string `json:"checkpoint,omitempty"`
}

// Step loads a step of a run.
func (tx *Tx) Step(key string, step int) (Step, bool) {
	return body[Step](tx, `SELECT body FROM steps WHERE run_key = $1 AND step = $2`, key, step)
}

// PutStep stores a step of a run.
func (tx *Tx) PutStep(key string, n int, step Step) {
	tx.exec(`INSERT INTO steps VALUES ($1, $2, $3) ON CONFLICT (run_key, step) DO UPDATE SET body = excluded.body`, key, n, encode(tx, step))
}

// Call is the record of one call.
type Call struct {
	ID     string `json:"id"`
	RunKey string `json:"run_key"`
	Step   int    `json:"step"`
	// Fenced is the last attempt that may no longer claim an effect.
	Fenced int `json:"fenced,omitempty"`
	// Result is what the model is told.
	Result *tools.Result `json:"result,omitempty"`
	// Reviewed is set once no hook has anything more to say about the result.
	Reviewed bool `json:"reviewed,omitempty"`
}

// Call loads the record of a call, or returns a blank one.
func (tx *Tx) Call(id string) Call {
	call, _ := body[Call](tx, `SELECT body FROM calls WHERE id = $1`, id)
	call.ID = id
	return call
}

// PutCall stores the record of a call.
func (tx *Tx) PutCall(c Call) {
	tx.exec(`INSERT INTO calls VALUES ($1, $2, $3, $4) ON CONFLICT (id) DO UPDATE SET run_key = excluded.run_key, step = excluded.step, body = excluded.body`,
		c.ID, c.RunKey, c.Step, encode(tx, c))
}

// Limits on a tool's result: what the model is shown, and what is kept as an artifact.
const (
	maxResultBytes   = 72 << 10
	MaxArtifactBytes = 16 << 20
)

// Fit cuts a result's text to size, and keeps the whole as an artifact of the session.
func (tx *Tx) Fit(session string, result tools.Result) tools.Result {
	if len(result.Text) > maxResultBytes {
		id := tx.PutArtifact(session, []byte(text.Ends(result.Text, MaxArtifactBytes)))
		result.Text = fmt.Sprintf("%s\n[The result is %d bytes. Read the rest with read_artifact, id %s.]", text.Ends(result.Text, 32<<10), len(result.Text), id)
	}
	return result
}

// Answer records a call's result, in place of any earlier one.
func (tx *Tx) Answer(run Run, call wire.Call, result tools.Result) {
	result = tx.Fit(run.Session, result)
	record := tx.Call(call.ID(run.Key))
	if record.Result == nil && call.Kind != wire.KindHook {
		tx.Emit(run, agent.EventToolFinished, agent.EventData{
			Turn: call.Step, ID: record.ID, Tool: call.Tool, Failed: result.Failed, Text: text.Clip(result.Text, 400),
		})
	}
	record.RunKey, record.Step, record.Result = run.Key, call.Step, &result
	tx.PutCall(record)
	tx.Observe(run, result)
}

// Observe records what a result says about the run's files and jobs.
func (tx *Tx) Observe(run Run, result tools.Result) {
	for path, digest := range result.Seen {
		tx.exec(`INSERT INTO seen VALUES ($1, $2, $3) ON CONFLICT (session_id, path_hash) DO UPDATE SET digest = excluded.digest`, run.Session, text.Digest(path), digest)
	}
	for _, path := range result.Changed {
		tx.exec(`INSERT INTO changes VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, run.Key, text.Digest(path), text.Printable(path))
	}
	if result.JobStarted != "" {
		job := Job{ID: result.JobStarted, RunKey: run.Key, Session: run.Session, Host: run.Host}
		tx.exec(`INSERT INTO jobs VALUES ($1, $2, $3, 1, $4) ON CONFLICT DO NOTHING`, job.ID, job.RunKey, job.Session, encode(tx, job))
	}
	if result.JobEnded != "" {
		tx.exec(`UPDATE jobs SET running = 0 WHERE id = $1`, result.JobEnded)
	}
}

// Changes lists the paths that a run has changed.
func (tx *Tx) Changes(key string) []string {
	paths := values[string](tx, `SELECT path FROM changes WHERE run_key = $1`, key)
	slices.Sort(paths) // by bytes, whatever the database's collation
	return paths
}

// Job is a command that runs on after the call that started it.
type Job struct {
	ID      string `json:"id"`
	RunKey  string `json:"run_key"`
	Session string `json:"session"`
	// Host is empty for a job in a sandbox.
	Host string `json:"host,omitempty"`
}

// RunningJobs returns the jobs whose end has not been recorded: a session's, or with "" all.
func (tx *Tx) RunningJobs(session string) []Job {
	return bodies[Job](tx, `SELECT body FROM jobs WHERE running = 1 AND (session_id = $1 OR $1 = '') ORDER BY id`, session)
}

// OwnsJob reports whether a run started a job.
func (tx *Tx) OwnsJob(key, id string) bool {
	_, found := value[int](tx, `SELECT running FROM jobs WHERE id = $1 AND run_key = $2`, text.Printable(id), key)
	return found
}

// Tell queues a message for a run's model, unless one of this name was queued before.
func (tx *Tx) Tell(key, name string, message chat.Message) {
	tx.exec(`INSERT INTO notes SELECT $1, $2, COALESCE(MAX(seq), 0) + 1, 0, $3 FROM notes WHERE run_key = $1 ON CONFLICT DO NOTHING`,
		key, text.Digest(name), encode(tx, message))
}

// Untold returns the queued messages that are not in the transcript yet.
func (tx *Tx) Untold(key string) []chat.Message {
	return bodies[chat.Message](tx, `SELECT body FROM notes WHERE run_key = $1 AND told = 0 ORDER BY seq`, key)
}

// MarkTold records that the queued messages are now in the transcript.
func (tx *Tx) MarkTold(key string) {
	tx.exec(`UPDATE notes SET told = 1, body = '{}' WHERE run_key = $1 AND told = 0`, key)
}

// Emit adds to a run's events, and to its root's if a person must know. The run's session must
// be locked.
func (tx *Tx) Emit(run Run, kind agent.EventType, data agent.EventData) {
	event := agent.Event{RunID: run.ID, Time: time.Now(), Type: kind, Data: data}
	keys := []string{run.Key}
	if run.Root != "" && (kind == agent.EventPending || kind == agent.EventDecided) {
		tx.LockRun(run.Root)
		keys = append(keys, run.Root)
	}
	for _, key := range keys {
		tx.exec(`INSERT INTO events SELECT $1, COALESCE(MAX(seq), 0) + 1, $2 FROM events WHERE run_key = $1`, key, encode(tx, event))
	}
}

// Events returns up to limit of a run's events, in order. They are numbered from 1 without
// gaps, and the first returned is number after+1.
func (tx *Tx) Events(key string, after, limit int) []agent.Event {
	return bodies[agent.Event](tx, `SELECT body FROM events WHERE run_key = $1 AND seq > $2 ORDER BY seq LIMIT $3`, key, after, limit)
}
