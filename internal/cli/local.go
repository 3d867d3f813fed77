package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/internal/workspace/job"
	"github.com/reckon/reckon/worker"
)

// A local run is served by the command that follows it, on a private task queue. That command
// holds the queue's lock, so an open run whose lock is free has been left by its process.

// localRun is what `resume` must know to serve a run as `run` did. It holds no secret.
type localRun struct {
	ID         string `json:"id"`
	ConfigFile string `json:"config_file,omitempty"`
	Root       string `json:"root,omitempty"`
	Model      string `json:"model,omitempty"`
	// URLs maps the variables with providers' base URLs to their values. Format 1 has only
	// OpenAI's, as BaseURL.
	URLs    map[string]string `json:"urls,omitempty"`
	BaseURL string            `json:"base_url,omitempty"`
}

// privateQueue is the same for all runs of a session, since its sandbox's owner outlives each.
func privateQueue(id string, scope agent.Scope) string {
	return wire.PrivatePrefix + store.SessionID(scope, id)[:16]
}

func isPrivate(queue string) bool { return wire.IsPrivate(queue) }

// localPath names a file that the command keeps in the data directory, under any key.
func (a *app) localPath(key, extension string) string {
	return filepath.Join(a.config.DataDir, "local", text.Digest(key)[:32]+extension)
}

func (a *app) queueLock(queue string) (*flock.Flock, error) {
	path := a.localPath(queue, ".lock")
	return flock.New(path), os.MkdirAll(filepath.Dir(path), 0o700)
}

// takeQueue makes this command the one that serves a private queue, unless another does.
func (a *app) takeQueue(ctx context.Context, queue string) (taken bool, err error) {
	lock, err := a.queueLock(queue)
	if err != nil {
		return false, err
	}
	// A command that only looks holds the lock for an instant.
	trying, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
	defer cancel()
	taken, err = lock.TryLockContext(trying, 20*time.Millisecond)
	if errors.Is(err, context.DeadlineExceeded) {
		return false, nil
	}
	a.onExit(func() { a.logFailure("the queue's lock was not released", lock.Close()) })
	return taken, err
}

// isLeft reports whether a run is a local one that no process serves.
func (a *app) isLeft(run runView) bool {
	if !run.open || !a.knows(run.queue) {
		return false
	}
	lock, err := a.queueLock(run.queue)
	if err != nil {
		a.logFailure("the queue's lock could not be made", err)
		return false
	}
	defer lock.Close()
	free, err := lock.TryRLock()
	a.logFailure("the queue's lock could not be tried", err)
	return free
}

// knows reports whether queue is a private one of this data directory.
func (a *app) knows(queue string) bool {
	_, err := os.Stat(a.localPath(queue, ".json"))
	return isPrivate(queue) && err == nil
}

func (a *app) noteLeft(id string) {
	a.notef("run %s is paused, since the command that served it has ended\n  to go on: %s\n", id, a.suggest("resume", id))
}

// remember stores value under key, whole or not at all.
func remember[T any](a *app, key string, value T) error {
	path := a.localPath(key, ".json")
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	staged := path + "." + newID()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(staged, encoded, 0o600)); err != nil {
		return err
	}
	return os.Rename(staged, path)
}

// recall returns what was stored under key, or the zero value.
func recall[T any](a *app, key string) (value T, err error) {
	path := a.localPath(key, ".json")
	encoded, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return value, nil
	}
	if err == nil {
		err = json.Unmarshal(encoded, &value)
	}
	if err != nil {
		return value, fmt.Errorf("read %s: %w", path, err)
	}
	return value, nil
}

// localConfig is that of a worker for one local run.
func (a *app) localConfig(queue string, run localRun) worker.Config {
	config := a.config
	config.TaskQueue = queue
	config.WorkspaceRoots = nil
	if _, err := os.Stat(run.Root); err == nil {
		config.WorkspaceRoots = []string{run.Root}
	}
	config.Commands = job.ForUser(config.Commands)
	// Commands go on under their supervisors, and nothing else is worth keeping a person waiting.
	config.DrainTimeout = cmp.Or(config.DrainTimeout, agent.Duration(2*time.Second))
	return config
}

// restore returns the configuration that a local run was started with. Only --config replaces
// any of it, so that another terminal's settings cannot drop its rules or move its conversation.
func (a *app) restore(queue string) (worker.Config, error) {
	run, err := recall[localRun](a, queue)
	if err != nil {
		return worker.Config{}, err
	}
	if a.configFile == "" && run.ConfigFile != a.config.File {
		original := worker.Config{}
		if run.ConfigFile != "" {
			if original, err = worker.LoadConfig(run.ConfigFile); err != nil {
				return original, usagef("%w\n  run %s was started with that file; name another with --config", err, run.ID)
			}
		}
		original.DataDir = a.config.DataDir
		a.config = original
	}
	err = errors.Join(os.Setenv(modelVariable, run.Model), os.Setenv(baseURLVariable, run.BaseURL))
	for name, value := range run.URLs {
		err = errors.Join(err, os.Setenv(name, value))
	}
	return a.localConfig(queue, run), err
}
