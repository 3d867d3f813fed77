// Package logs builds the process's zap logger, and lends it to the Temporal SDK.
package logs

import (
	"cmp"
	"fmt"
	"io"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/reckon/reckon/internal/text"
)

// Options says what is logged, and how.
type Options struct {
	// Level is debug, info, warn or error. Empty means info.
	Level string
	// JSON writes one object a line, in place of text for a terminal.
	JSON bool
}

// New returns a logger that writes to w.
func New(w io.Writer, opts Options) (*zap.Logger, error) {
	level, err := zapcore.ParseLevel(cmp.Or(opts.Level, "info"))
	if err != nil || level > zapcore.ErrorLevel {
		return nil, fmt.Errorf("log level %q is not debug, info, warn or error", opts.Level)
	}
	format := zap.NewProductionEncoderConfig()
	format.TimeKey = "time"
	format.EncodeDuration = zapcore.StringDurationEncoder
	var encoder zapcore.Encoder
	if opts.JSON {
		format.EncodeTime = zapcore.RFC3339NanoTimeEncoder
		encoder = zapcore.NewJSONEncoder(format)
	} else {
		format.EncodeTime = zapcore.TimeEncoderOfLayout("15:04:05")
		format.EncodeLevel = zapcore.CapitalLevelEncoder
		format.ConsoleSeparator = " "
		encoder = zapcore.NewConsoleEncoder(format)
		w = terminal{w}
	}
	return zap.New(zapcore.NewCore(encoder, zapcore.Lock(zapcore.AddSync(w)), level)), nil
}

// terminal keeps logged text from driving the terminal. zap writes one whole entry at a time.
type terminal struct{ w io.Writer }

func (t terminal) Write(entry []byte) (int, error) {
	if _, err := io.WriteString(t.w, text.Printable(string(entry))); err != nil {
		return 0, err
	}
	return len(entry), nil
}
