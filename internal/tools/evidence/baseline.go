// Package evidence checks a report's citations against the files as they were when the work
// began, and notices when they go stale.
package evidence

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/reckon/reckon/internal/workspace"
)

// A baseline lists the first maxListed files. It has digests for as many as the other limits
// allow, and knows the rest by size and time.
const (
	maxListed      = 20_000
	maxListedBytes = 2 << 20 // of paths
	maxHashed      = 5_000
	maxHashedBytes = 64 << 20
	// maxFile is the size of the largest file that can be cited.
	maxFile = 8 << 20
)

type baseline struct {
	Taken time.Time `json:"taken"`
	// Partial is set if there were more files than are listed.
	Partial bool              `json:"partial,omitempty"`
	Files   map[string]*stamp `json:"files"`
}

type stamp struct {
	Size     int64  `json:"s"`
	Modified int64  `json:"m"`
	Digest   string `json:"d,omitempty"`
}

// Baseline records the state of the files, for [Verify]. It takes at most a few MiB.
func Baseline(ctx context.Context, files workspace.Files) ([]byte, error) {
	base := baseline{Taken: time.Now(), Files: map[string]*stamp{}}
	var toHash []string
	var listedBytes, hashedBytes int64
	for entry, err := range files.Walk(ctx, ".") {
		if err != nil && !unreadable(err) {
			return nil, fmt.Errorf("recording the baseline: %w", err)
		}
		if err != nil || !entry.Mode.IsRegular() || entry.Size > maxFile {
			continue
		}
		listedBytes += int64(len(entry.Path))
		if len(base.Files) == maxListed || listedBytes > maxListedBytes {
			base.Partial = true
			break
		}
		base.Files[entry.Path] = &stamp{Size: entry.Size, Modified: entry.ModTime.UnixNano()}
		if len(toHash) < maxHashed && hashedBytes+entry.Size <= maxHashedBytes {
			toHash = append(toHash, entry.Path)
			hashedBytes += entry.Size
		}
	}

	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for _, path := range toHash {
		group.Go(func() (err error) {
			base.Files[path].Digest, _, err = workspace.Digest(ctx, files, path)
			if unreadable(err) {
				return nil
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, fmt.Errorf("recording the baseline: %w", err)
	}
	return json.Marshal(base)
}

// holds reports whether a file is as it was.
func (b baseline) holds(now workspace.Entry, digest string) bool {
	switch then := b.Files[now.Path]; {
	case then == nil:
		return b.Partial && now.ModTime.Before(b.Taken)
	case then.Digest != "":
		return then.Digest == digest
	default:
		return then.Size == now.Size && then.Modified == now.ModTime.UnixNano()
	}
}

func unreadable(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)
}
