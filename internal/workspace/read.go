package workspace

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
)

// ErrTooLarge is returned by [ReadFile] for a file past its limit.
var ErrTooLarge = errors.New("the file is too large")

// ReadFile returns the content of a regular file of at most limit bytes.
func ReadFile(ctx context.Context, files Files, path string, limit int64) ([]byte, error) {
	file, err := files.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(content)) > limit {
		return nil, fmt.Errorf("%s: %w: the limit is %d bytes", path, ErrTooLarge, limit)
	}
	return content, err
}

// Digest returns the SHA-256, in hex, and the size of a regular file, in constant memory.
func Digest(ctx context.Context, files Files, path string) (sum string, size int64, err error) {
	file, err := files.Open(ctx, path)
	if err != nil {
		return "", 0, err
	}
	defer file.Close()
	// Closing is what interrupts the read of an enormous file.
	defer context.AfterFunc(ctx, func() { file.Close() })()
	return digest(file)
}

func digest(r io.Reader) (sum string, size int64, err error) {
	hash := sha256.New()
	size, err = io.Copy(hash, r)
	if err != nil {
		return "", 0, err
	}
	return hex.EncodeToString(hash.Sum(nil)), size, nil
}
