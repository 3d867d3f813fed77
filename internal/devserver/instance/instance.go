// Package instance lets processes share a data directory's one embedded server: find it, start
// it in the background, keep it alive and stop it. It does not link the server.
//
// All of it rests on file locks, which the kernel releases however their holder dies.
package instance

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
)

// Host is the only address that the server listens on, since it has no authorization.
const Host = "127.0.0.1"

// Namespace is the Temporal namespace that the server is created with.
const Namespace = "default"

// The files in [Dir].
const (
	ownerFile  = "server.lock" // locked by the server, from before it starts until it has stopped
	recordFile = "server.json" // its Info; true only while the server holds this file's lock
	leaseFile  = "leases.lock" // share-locked by each user; its time is that of the last use
	startFile  = "start.lock"  // locked by whoever is starting a server in the background
	logFile    = "server.log"  // the output of the last background server
)

// ErrNotRunning means that the data directory has no server that is ready.
var ErrNotRunning = errors.New("no server is running on this data directory")

// Info describes a running server.
type Info struct {
	PID    int `json:"pid"`
	Port   int `json:"port"`
	UIPort int `json:"ui_port"`
	// Ports lists every port that the server listens on, the two above included. Each gives
	// control of all runs, so a confined command must reach none of them.
	Ports []int `json:"ports"`
	// Background is set on a server that was started on demand. It has no worker, so each command
	// that uses it brings its own.
	Background bool `json:"background,omitempty"`
}

// Address returns the host:port for Temporal clients.
func (i Info) Address() string { return address(i.Port) }

// UI returns the URL of the Web UI.
func (i Info) UI() string { return "http://" + address(i.UIPort) }

func address(port int) string { return net.JoinHostPort(Host, strconv.Itoa(port)) }

// Dir returns the folder of dataDir that holds the server's files.
func Dir(dataDir string) string { return filepath.Join(dataDir, "temporal") }

func path(dataDir, name string) string { return filepath.Join(Dir(dataDir), name) }

// Find returns the data directory's server, or [ErrNotRunning]. It starts nothing, and does
// not keep the server alive.
func Find(dataDir string) (Info, error) {
	record, err := openRecord(dataDir)
	if err != nil {
		return Info{}, err
	}
	defer record.Close()
	var info Info
	if err := json.NewDecoder(record).Decode(&info); err != nil {
		return Info{}, fmt.Errorf("read %s: %w", record.Name(), err)
	}
	return info, nil
}

// Stop ends the data directory's server, leased or not, and waits until it has stopped.
// It returns [ErrNotRunning] if there is none.
func Stop(ctx context.Context, dataDir string) error {
	record, err := openRecord(dataDir)
	if err != nil {
		return err
	}
	defer record.Close()
	// The server watches its record. A signal could hit a stranger in another pid namespace.
	if err := os.Remove(record.Name()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := lock(ctx, record, syscall.LOCK_SH); err != nil {
		return fmt.Errorf("wait for the server to stop: %w", err)
	}
	return nil
}

// openRecord opens the record of a server that is alive.
func openRecord(dataDir string) (*os.File, error) {
	record, err := os.Open(path(dataDir, recordFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNotRunning
	}
	if err != nil {
		return nil, err
	}
	stale, err := tryLock(record, syscall.LOCK_SH)
	if stale {
		err = ErrNotRunning
	}
	if err != nil {
		record.Close()
		return nil, err
	}
	return record, nil
}

// Database returns the path of the server's SQLite file.
func Database(dataDir string) string { return filepath.Join(Dir(dataDir), DatabaseFile) }

// DatabaseFile is its name in [Dir].
const DatabaseFile = "temporal.db"
