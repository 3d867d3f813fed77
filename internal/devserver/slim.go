//go:build slim

package devserver

import (
	"context"
	"errors"

	"go.uber.org/zap"

	"github.com/reckon/reckon/internal/devserver/instance"
)

const internalPorts = 0

// Available returns an error if this build has no server.
func Available() error {
	return errors.New("this slim build of reckon has no embedded Temporal server; name one with --address or TEMPORAL_ADDRESS, or use the full build")
}

func serve(context.Context, string, instance.Info, *zap.Logger) (stop func() error, err error) {
	return nil, Available()
}
