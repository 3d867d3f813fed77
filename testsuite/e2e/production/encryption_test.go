package production

import (
	"bytes"
	"encoding/base64"
	"net/http"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire/codec"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

func TestEncryptedHistoryHasNoPlaintextAndSurvivesRotation(t *testing.T) {
	t.Parallel()
	const secret = "confidential"
	f := rig.NewFleet(t, rig.Shared(t), testsuite.Script(
		testsuite.Use("ask_user", `{"question": "a confidential question"}`),
		testsuite.Reply{Status: http.StatusBadRequest, Text: "a confidential failure"},
	))
	old, next := codec.Key{ID: "old", Env: "OLD_KEY"}, codec.Key{ID: "next", Env: "NEXT_KEY"}
	for i, key := range []codec.Key{old, next} {
		f.Env = append(f.Env, key.Env+"="+base64.StdEncoding.EncodeToString(bytes.Repeat([]byte{byte(i)}, 32)))
	}
	reckon := func(status int, args ...string) string {
		t.Helper()
		command := f.Command(args...)
		if got := command.Wait(t); got != status {
			t.Fatalf("reckon %q exited with %d, want %d", args, got, status)
		}
		return command.Stdout() + command.Stderr()
	}
	request, id := newLedger(t)+".json", "encrypted-"+f.Config.TaskQueue
	rig.WriteFile(t, request, `{"prompt": "a confidential prompt", "metadata": {"customer": "confidential"}, "tools": {"only": ["ask_user"]}}`)

	f.Config.Encryption.Keys = []codec.Key{old}
	first := f.Worker()
	reckon(0, "run", "--detach", "--id", id, "-f", request)
	rig.Eventually(t, "the list shows the question", func() bool {
		return strings.Contains(reckon(0, "list", "--json", "--state", string(agent.StateNeedsApproval)), "a confidential question")
	})
	first.Kill()

	f.Config.Encryption.Keys = []codec.Key{next, old}
	f.Worker()
	reckon(0, "steer", id, "a confidential message")
	reckon(0, "answer", id, "a confidential answer")
	if result := reckon(1, "wait", id, "--json"); !strings.Contains(result, "a confidential failure") {
		t.Errorf("the result is %s", result)
	}
	if transcript := reckon(0, "transcript", id); !strings.Contains(transcript, "a confidential answer") {
		t.Errorf("the transcript is %s", transcript)
	}

	events := rig.History(t, f.Temporal, id)
	for _, event := range events {
		if encoded, _ := proto.Marshal(event); bytes.Contains(encoded, []byte(secret)) {
			t.Errorf("plaintext in %v", event)
		}
	}
	began := events[0].GetWorkflowExecutionStartedEventAttributes().GetInput().GetPayloads()[0]
	ended := events[len(events)-1].GetWorkflowExecutionFailedEventAttributes().GetFailure().GetEncodedAttributes()
	if from, to := began.GetMetadata()["encryption-key-id"], ended.GetMetadata()["encryption-key-id"]; string(from) != old.ID || string(to) != next.ID {
		t.Errorf("the run began under key %q and ended under %q", from, to)
	}

	f.Config.Encryption.Keys = []codec.Key{old}
	if said := reckon(1, "wait", id); !strings.Contains(said, `key "next"`) {
		t.Errorf("a reader that lacks the key is told: %s", said)
	}
}
