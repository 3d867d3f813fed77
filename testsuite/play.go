package testsuite

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/worker"
)

// Recording is a past conversation, to be played against today's tools with [Play].
type Recording struct {
	// Messages are as [client.Run.Transcript] yields them.
	Messages []agent.Message
	// Normalize, if set, is applied to the text of both sides before they are compared. Use it to
	// blank out what differs from run to run, such as a date or an id.
	Normalize func(text string) string
}

// ReadRecording reads a file that holds the output of `reckon transcript ID --json`.
func ReadRecording(t testing.TB, path string) Recording {
	t.Helper()
	file, err := os.Open(path)
	if err != nil {
		t.Fatalf("read the recording: %v", err)
	}
	defer file.Close()
	var recording Recording
	for lines := json.NewDecoder(file); ; {
		var message agent.Message
		err := lines.Decode(&message)
		if errors.Is(err, io.EOF) {
			return recording
		}
		if err != nil {
			t.Fatalf("message %d of %s is not as `reckon transcript ID --json` prints it: %v", len(recording.Messages)+1, path, err)
		}
		recording.Messages = append(recording.Messages, message)
	}
}

// Prompts returns the first message of each run in the recording.
func (r Recording) Prompts() []string {
	var prompts []string
	for _, messages := range r.runs() {
		if prompt, found := promptOf(messages); found {
			prompts = append(prompts, prompt)
		}
	}
	return prompts
}

func (r Recording) runs() (runs [][]agent.Message) {
	for i, message := range r.Messages {
		if i == 0 || message.RunID != r.Messages[i-1].RunID {
			runs = append(runs, nil)
		}
		runs[len(runs)-1] = append(runs[len(runs)-1], message)
	}
	return runs
}

func promptOf(messages []agent.Message) (prompt string, found bool) {
	i := slices.IndexFunc(messages, func(m agent.Message) bool { return m.Role == "user" })
	if i < 0 {
		return "", false
	}
	return messages[i].Text, true
}

// Play returns an [Env] whose model gives the recorded replies, while the tools of options really
// run. Start the runs and make the decisions as they were made then.
//
// The test fails at the first message to the model that differs from the recording, be it a tool's
// result or a user's words, and shows both. It also fails if it ends with a reply unplayed.
func Play(t testing.TB, recording Recording, options worker.Options) *Env {
	t.Helper()
	p := &player{recording: recording}
	if err := p.load(); err != nil {
		t.Fatalf("the recording cannot be played: %v", err)
	}
	t.Cleanup(func() {
		if problem := p.verdict(); problem != "" && !t.Failed() && !t.Skipped() {
			t.Error(problem)
		}
	})
	e := NewEnv(t, p.respond, options)
	e.player = p
	return e
}

// player is a model that holds each request against a recording.
type player struct {
	recording Recording
	// replies has the position of each assistant message.
	replies []int

	mutex      sync.Mutex
	played     int
	divergence string
}

func (p *player) load() error {
	for i, message := range p.recording.Messages {
		switch message.Role {
		case "assistant":
			p.replies = append(p.replies, i)
		case "user", "tool":
		case "compaction":
			return fmt.Errorf("message %d is a compaction, and what the model saw after it is not recorded; keep only the messages before it", i+1)
		default:
			return fmt.Errorf("message %d has the role %q, and not user, assistant or tool", i+1, message.Role)
		}
	}
	if len(p.replies) == 0 {
		return errors.New("it has no reply of the model's")
	}
	return nil
}

func (p *player) respond(request ModelRequest) Reply {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.divergence == "" {
		p.divergence = p.compare(request)
	}
	if p.divergence != "" {
		return Reply{Status: http.StatusBadRequest, Text: "the run differs from its recording"}
	}
	p.played = max(p.played, request.Turn()+1)
	recorded := p.recording.Messages[p.replies[request.Turn()]]
	reply := Reply{Text: recorded.Text}
	for _, call := range recorded.Calls {
		arguments := string(call.Arguments)
		var broken string
		if json.Unmarshal(call.Arguments, &broken) == nil && broken != "" {
			arguments = broken // a transcript shows arguments that were not JSON as a string
		}
		reply.Calls = append(reply.Calls, ToolCall{ID: call.ID, Name: call.Name, Arguments: arguments})
	}
	return reply
}

// compare describes the first difference between a request and the recording, if there is one.
func (p *player) compare(request ModelRequest) string {
	recorded := p.recording.Messages
	turn := request.Turn()
	if turn < len(p.replies) {
		recorded = recorded[:p.replies[turn]]
	}
	for i := range max(len(recorded), len(request.Messages)) {
		then := "nothing"
		now := "nothing"
		what := "message"
		if i < len(recorded) {
			then = p.show(recorded[i].Role, recorded[i].Text)
			what = p.name(i)
		}
		if i < len(request.Messages) {
			now = p.show(request.Messages[i].Role, request.Messages[i].Text)
		}
		if then != now {
			return fmt.Sprintf("the run differs from its recording at message %d, the %s\n  recorded: %s\n  now:      %s", i+1, what, then, now)
		}
	}
	if turn >= len(p.replies) {
		return fmt.Sprintf("the model is asked for reply %d, and the recording has %d", turn+1, len(p.replies))
	}
	return ""
}

// show leaves out a reply's text, which is the recording's own as some API has carried it.
func (p *player) show(role, text string) string {
	if role == "assistant" {
		return "a reply of the model's"
	}
	if p.recording.Normalize != nil {
		text = p.recording.Normalize(text)
	}
	return fmt.Sprintf("%s %q", role, text)
}

// name says what a recorded message is.
func (p *player) name(position int) string {
	message := p.recording.Messages[position]
	for _, earlier := range slices.Backward(p.recording.Messages[:position]) {
		for _, call := range earlier.Calls {
			if message.Role == "tool" && call.ID == message.CallID {
				return fmt.Sprintf("result of %q with %q", call.Name, call.Arguments)
			}
		}
	}
	return message.Role + "'s message"
}

func (p *player) failIfDiverged(t testing.TB) {
	t.Helper()
	p.mutex.Lock()
	divergence := p.divergence
	p.mutex.Unlock()
	if divergence != "" {
		t.Fatal(divergence)
	}
}

func (p *player) verdict() string {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.divergence == "" && p.played < len(p.replies) {
		return fmt.Sprintf("the test ended after %d of the recording's %d replies", p.played, len(p.replies))
	}
	return p.divergence
}
