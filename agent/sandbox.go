package agent

import (
	"context"
	"errors"
	"io"
	"time"
)

// ErrSandboxNotFound means that the provider has no such sandbox: it expired, was killed or
// never existed.
var ErrSandboxNotFound = errors.New("the sandbox does not exist")

// ErrSandboxBusy, beside [ErrRejected], says that a create was refused only for now. The run
// then fails as retryable.
var ErrSandboxBusy = errors.New("the provider cannot make a sandbox now")

// SandboxProvider makes and ends remote machines. The worker decides when to try again, so a
// provider sends each request once. A method that takes an id returns an error that wraps
// [ErrSandboxNotFound] if that sandbox is gone. It must be safe for concurrent use.
type SandboxProvider interface {
	// Binding describes what Create would make: template, endpoint and limits, and no secret.
	// A session refuses to go on under a binding other than the one it began with.
	Binding() string
	// Create makes a running sandbox that ends by itself unless renewed within the lease.
	// An error that wraps [ErrRejected] proves that none was made. After any other, one may
	// exist, or come to exist later.
	Create(ctx context.Context, metadata map[string]string, lease time.Duration) (id string, err error)
	// Get neither resumes a sandbox nor renews it.
	Get(ctx context.Context, id string) (SandboxInfo, error)
	// List returns every sandbox, running or paused, that has all of the given metadata. It may
	// lag behind Create, so an empty list proves nothing.
	List(ctx context.Context, metadata map[string]string) ([]SandboxInfo, error)
	// Renew moves a running sandbox's end to lease from now, or as near as the provider allows.
	// It leaves a paused sandbox paused, and succeeds.
	Renew(ctx context.Context, id string, lease time.Duration) error
	// Pause suspends a sandbox, with its files and processes, and its lease. It can be repeated.
	Pause(ctx context.Context, id string) error
	// Resume makes a sandbox run for at least lease, whether or not it was paused.
	Resume(ctx context.Context, id string, lease time.Duration) error
	// Kill returns nil only once the sandbox is known to be gone, also if it was gone before.
	Kill(ctx context.Context, id string) error
	// Open returns a handle on a sandbox. It does no I/O.
	Open(id string) Sandbox
}

// SandboxInfo is what a provider knows of a sandbox.
type SandboxInfo struct {
	ID        string            `json:"id"`
	Paused    bool              `json:"paused,omitempty"`
	Metadata  map[string]string `json:"metadata,omitempty"`
	StartedAt time.Time         `json:"started_at"`
	// EndsAt is when the lease runs out.
	EndsAt time.Time `json:"ends_at"`
}

// Sandbox is a running Linux machine with a POSIX shell, git, and the usual GNU and util-linux
// commands. Everything is done as one user. Once the machine is gone, errors wrap
// [ErrSandboxNotFound]. It must be safe for concurrent use.
type Sandbox interface {
	// Run runs a short script with sh, in the user's home directory and with no standard input,
	// and sends it once. Processes that the script detaches must outlive it. A status other than
	// zero is not an error. After an error the script may have run, or may yet.
	Run(ctx context.Context, script string) (ScriptResult, error)
	// ReadFile opens the file at an absolute path. A missing one is [io/fs.ErrNotExist].
	ReadFile(ctx context.Context, path string) (io.ReadCloser, error)
	// WriteFile replaces the file at an absolute path, making its parent directories. A failure
	// may leave part of the content there.
	WriteFile(ctx context.Context, path string, content io.Reader) error
}

// ScriptResult is how a script ended.
type ScriptResult struct {
	Stdout, Stderr []byte
	ExitStatus     int
}
