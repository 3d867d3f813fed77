package logs_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.temporal.io/sdk/log"

	"github.com/reckon/reckon/internal/observe/logs"
)

func TestTemporalsFieldsBecomeJSONAtTheChosenLevel(t *testing.T) {
	var out strings.Builder
	logger, err := logs.New(&out, logs.Options{Level: "warn", JSON: true})
	if err != nil {
		t.Fatal(err)
	}
	sdk := log.With(logs.Temporal(logger), "WorkflowID", "fix-42")
	sdk.Info("hidden")
	sdk.Warn("poll failed", "Error", errors.New("refused"))

	var got map[string]string
	if err := json.Unmarshal([]byte(out.String()), &got); err != nil {
		t.Fatalf("%v in %q", err, &out)
	}
	delete(got, "time")
	want := map[string]string{"level": "warn", "msg": "poll failed", "WorkflowID": "fix-42", "Error": "refused"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestLoggedTextCannotDriveTheTerminal(t *testing.T) {
	var out strings.Builder
	logger, err := logs.New(&out, logs.Options{})
	if err != nil {
		t.Fatal(err)
	}
	logger.Sugar().Infow("said \x1b[2J", "text", "\u009b2J")
	if got := out.String(); !strings.Contains(got, "INFO said") || strings.ContainsAny(got, "\x1b\u009b") {
		t.Errorf("logged %q", got)
	}
}

func TestUnknownLevelIsNamed(t *testing.T) {
	if _, err := logs.New(nil, logs.Options{Level: "loud"}); err == nil || !strings.Contains(err.Error(), `"loud"`) {
		t.Errorf("New: %v", err)
	}
}
