package logs

import (
	"go.temporal.io/sdk/log"
	"go.uber.org/zap"
)

// Temporal returns logger in the form that the Temporal SDK takes.
func Temporal(logger *zap.Logger) log.Logger {
	return temporal{logger.WithOptions(zap.AddCallerSkip(1)).Sugar()}
}

type temporal struct{ zap *zap.SugaredLogger }

func (t temporal) Debug(msg string, keyvals ...any) { t.zap.Debugw(msg, keyvals...) }
func (t temporal) Info(msg string, keyvals ...any)  { t.zap.Infow(msg, keyvals...) }
func (t temporal) Warn(msg string, keyvals ...any)  { t.zap.Warnw(msg, keyvals...) }
func (t temporal) Error(msg string, keyvals ...any) { t.zap.Errorw(msg, keyvals...) }

// WithCallerSkip implements [log.WithSkipCallers]. There is no With: the SDK adds fields for
// every task, and its own wrapper encodes them only when something is logged.
func (t temporal) WithCallerSkip(depth int) log.Logger {
	return temporal{t.zap.WithOptions(zap.AddCallerSkip(depth))}
}
