package prompt_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/models/prompt"
)

func withFile(messages []chat.Message, file chat.Media) []chat.Message {
	file.Artifact = "kept"
	messages[len(messages)-1].Media = []chat.Media{file}
	return messages
}

func shownFiles(messages []chat.Message) (shown int) {
	for _, m := range messages {
		if len(m.Media) > 0 && m.Media[0].Artifact != "" {
			shown++
		}
	}
	return shown
}

func TestOldFilesAreLeftOutSeldomAndTheTasksNever(t *testing.T) {
	messages := withFile([]chat.Message{task("look")}, chat.Media{})
	var before []chat.Message
	changes := 0
	for n := range 100 {
		messages = append(messages, withFile(round(n, 10), chat.Media{})...)
		got := prompt.LimitFiles(messages)
		if shownFiles(got) > 20 || shownFiles(got[:1])+shownFiles(got[len(got)-1:]) != 2 || shownFiles(messages) != n+2 {
			t.Fatalf("round %d shows %d files", n, shownFiles(got))
		}
		if n > 0 && !reflect.DeepEqual(before, got[:len(before)]) {
			changes++
		}
		before = got
	}
	if changes > 10 {
		t.Errorf("the beginning changed %d times", changes)
	}
}

func TestFileLargerThanTheWindowIsLeftOut(t *testing.T) {
	req := conversation(0, 0)
	req.Messages = append(req.Messages, withFile(round(1, 10), chat.Media{Pages: 90})...)
	s, err := prompt.Shrink(req, prompt.Anchor{}, window, window, false)
	if err != nil {
		t.Fatal(err)
	}
	if got, _ := s.Apply("", ""); measure(req) < window.Size || shownFiles(got) > 0 {
		t.Errorf("it measured %d, and %d files are left", measure(req), shownFiles(got))
	}
}

func TestRecapOfALongSessionIsSmallAndCountsWhatItCannotList(t *testing.T) {
	var recap prompt.Recap
	for n := range 500 {
		recap.Add(append([]chat.Message{task(fmt.Sprint("task ", n, strings.Repeat(".", 5000)))}, round(n, 10)...))
		recap.Effects = append(recap.Effects, prompt.NewEffect("refund", fmt.Appendf(nil, `{"n":%d}`, n), agent.Unknown))
	}
	got := recap.Message(window)
	for _, part := range []string{"task 0", "task 499", `{"n":499} (it may or may not`, "earlier calls of refund: 4"} {
		if !strings.Contains(got.Text, part) {
			t.Errorf("%q is missing", part)
		}
	}
	if size := measure(chat.Request{Messages: []chat.Message{got}}); size > window.Limit()/5 {
		t.Errorf("it has %d tokens", size)
	}

	recap.StartFresh()
	recap.StartFresh()
	if bare := recap.Message(window).Text; strings.Contains(bare, "499") || !strings.Contains(bare, "refund: 500") {
		t.Errorf("after two branches without a reply it is %q", bare)
	}
}
