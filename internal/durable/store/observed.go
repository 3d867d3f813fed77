package store

import (
	"slices"

	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/tools"
)

// Observe records what a result says about the run's files and jobs.
func (tx *Tx) Observe(run Run, result tools.Result) {
	for path, digest := range result.Seen {
		tx.exec(`INSERT INTO seen (session_id, path_hash, digest) VALUES ($1, $2, $3)
			ON CONFLICT (session_id, path_hash) DO UPDATE SET digest = excluded.digest`, run.Session, text.Digest(path), digest)
	}
	for _, path := range result.Changed {
		tx.exec(`INSERT INTO changes (run_key, path_hash, path) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, run.Key, text.Digest(path), text.Printable(path))
	}
	if result.JobStarted != "" {
		job := Job{ID: result.JobStarted, RunKey: run.Key, Session: run.Session, Host: run.Host}
		tx.exec(`INSERT INTO jobs (id, run_key, session_id, host, running, body) VALUES ($1, $2, $3, $4, 1, $5) ON CONFLICT DO NOTHING`,
			job.ID, job.RunKey, job.Session, job.Host, encode(tx, job))
	}
	if result.JobEnded != "" {
		tx.EndJob(result.JobEnded)
	}
}

// Seen returns the digest that a file had when the session last read or wrote it, or "".
func (tx *Tx) Seen(session, path string) string {
	digest, _ := value[string](tx, `SELECT digest FROM seen WHERE session_id = $1 AND path_hash = $2`, session, text.Digest(path))
	return digest
}

// ForgetSeen makes a session read each file again before it may change it.
func (tx *Tx) ForgetSeen(session string) { tx.exec(`DELETE FROM seen WHERE session_id = $1`, session) }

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

// EndJob takes a job off the list of those that are running.
func (tx *Tx) EndJob(id string) { tx.exec(`UPDATE jobs SET running = 0 WHERE id = $1`, id) }

// RunningJobs returns the jobs of a session whose end has not been recorded.
func (tx *Tx) RunningJobs(session string) []Job {
	return bodies[Job](tx, `SELECT body FROM jobs WHERE running = 1 AND session_id = $1 ORDER BY id`, session)
}

// RunningJobsOn returns the running jobs of a host, or with "" those in sandboxes.
func (tx *Tx) RunningJobsOn(host string) []Job {
	return bodies[Job](tx, `SELECT body FROM jobs WHERE running = 1 AND host = $1 ORDER BY id`, host)
}

// OwnsJob reports whether a run started a job.
func (tx *Tx) OwnsJob(key, id string) bool {
	return exists(tx, `SELECT 1 FROM jobs WHERE id = $1 AND run_key = $2`, text.Printable(id), key)
}
