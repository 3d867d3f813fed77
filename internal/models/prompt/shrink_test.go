package prompt_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/models/prompt"
)

var window = prompt.Window{Size: 10_000, Reserve: 2000}

func task(text string) chat.Message { return chat.Message{Role: chat.User, Text: text, Keep: true} }

// round is a reply with one call for each size of result.
func round(n int, sizes ...int) []chat.Message {
	messages := []chat.Message{{Role: chat.Assistant}}
	for i, size := range sizes {
		id := fmt.Sprintf("c%d-%d", n, i)
		messages[0].Calls = append(messages[0].Calls, chat.Call{ID: id, Name: "grep", Arguments: "{}"})
		result := chat.Message{Role: chat.Tool, CallID: id, Text: id + strings.Repeat("é", size/2)}
		if size > 1024 {
			result.Artifact = "artifact-" + id
		}
		messages = append(messages, result)
	}
	return messages
}

func conversation(rounds, size int) chat.Request {
	req := chat.Request{System: "system", Messages: []chat.Message{task("the task")}}
	for n := range rounds {
		req.Messages = append(req.Messages, round(n, size)...)
	}
	return req
}

func measure(req chat.Request) int { return prompt.Measure(req, prompt.Anchor{}) }

func mentions(messages []chat.Message, text string) bool {
	return slices.ContainsFunc(messages, func(m chat.Message) bool { return strings.Contains(m.Text, text) })
}

// wellFormed is what a strict provider demands.
func wellFormed(messages []chat.Message) error {
	var open []chat.Call
	for i, m := range messages {
		switch {
		case m.Text == "" && len(m.Calls) == 0, strings.ToValidUTF8(m.Text, "") != m.Text, i == 0 && m.Role != chat.User:
			return fmt.Errorf("message %d is malformed", i)
		case m.Role == chat.Tool && len(open) > 0 && open[0].ID == m.CallID:
			open = open[1:]
		case m.Role == chat.Tool || len(open) > 0:
			return fmt.Errorf("message %d splits a call from its result", i)
		default:
			open = m.Calls
		}
	}
	if len(open) > 0 {
		return errors.New("the last call has no result")
	}
	return nil
}

func TestMeasureTrustsTheProviderAsFarAsItCounted(t *testing.T) {
	req := conversation(2, 3500)
	if got := prompt.Measure(req, prompt.Anchor{Messages: 3, Tokens: 5000}); got < 6000 || got > 6050 {
		t.Errorf("anchored: %d", got)
	}
	if got := prompt.Measure(req, prompt.Anchor{Messages: 99, Tokens: 5000}); got != measure(req) {
		t.Errorf("with a stale anchor: %d", got)
	}
}

func TestOldResultsAreTrimmedBeforeAnythingIsPaidFor(t *testing.T) {
	req := conversation(8, 4000)
	s, err := prompt.Shrink(req, prompt.Anchor{}, window, window, false)
	if err != nil || s.Summary != nil {
		t.Fatal(err, s.Summary)
	}
	got, _ := s.Apply("", "")
	if !strings.Contains(got[2].Text, "read_artifact artifact-c0-0") || got[16].Text != req.Messages[16].Text {
		t.Errorf("the first result is %q, and the last has %d bytes", got[2].Text, len(got[16].Text))
	}
	if size := measure(chat.Request{Messages: got}); size > window.Limit()/2 || len(req.Messages[2].Text) < 4000 {
		t.Errorf("%d tokens are left, or the original was changed", size)
	}
}

func TestMessageLargerThanTheWindowIsCut(t *testing.T) {
	for _, huge := range [][]chat.Message{round(99, 3<<20), {{Role: chat.User, Text: strings.Repeat("x", 3<<20)}}} {
		for _, rounds := range []int{0, 40} {
			req := conversation(rounds, 600)
			req.Messages = append(req.Messages, huge...)
			s, err := prompt.Shrink(req, prompt.Anchor{}, window, window, false)
			if err != nil {
				t.Fatal(err)
			}
			req.Messages, err = s.Apply("summary", "")
			if err != nil || measure(req) > window.Limit() || !mentions(req.Messages, "left out") {
				t.Errorf("after %d rounds: %d tokens, %v", rounds, measure(req), err)
			}
		}
	}
}

func TestWhatMustBeKeptAndCannotFitFailsBeforeASummary(t *testing.T) {
	huge := strings.Repeat("x", 40_000)
	for name, change := range map[string]func(*chat.Request){
		"instructions": func(r *chat.Request) { r.System = huge },
		"schemas":      func(r *chat.Request) { r.Tools = []chat.Definition{{Schema: []byte(huge)}} },
		"task":         func(r *chat.Request) { r.Messages[0].Text = huge },
	} {
		req := conversation(20, 600)
		change(&req)
		if s, err := prompt.Shrink(req, prompt.Anchor{}, window, window, false); !errors.Is(err, prompt.ErrCannotFit) || s.Summary != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestProviderThatAlwaysReportsOverflowEndsInAClearFailure(t *testing.T) {
	req := conversation(20, 600)
	for range 6 {
		s, err := prompt.Shrink(req, prompt.Anchor{}, window, window, true)
		if err == nil {
			req.Messages, err = s.Apply("summary", "")
		}
		if err != nil {
			return
		}
	}
	t.Error("it is still compacting")
}

func TestSummaryThatGainsNothingIsRefused(t *testing.T) {
	s, err := prompt.Shrink(conversation(6, 600), prompt.Anchor{}, window, window, true)
	if err != nil || s.Summary == nil {
		t.Fatal(err)
	}
	for _, summary := range []string{" ", strings.Repeat("x", 9000), "I’m sorry, but I can’t help with that."} {
		if _, err := s.Apply(summary, ""); !errors.As(err, new(prompt.UnfitSummary)) {
			t.Errorf("%d bytes: %v", len(summary), err)
		}
	}
}

func TestLongSessionAlwaysFitsAndKeepsWhatMatters(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		summarizer := prompt.Window{Size: rapid.IntRange(1500, 20_000).Draw(t, "summarizer")}
		size := rapid.SampledFrom([]int{0, 300, 1000, 1000, 1000, 5000, 50_000})
		req := conversation(0, 0)
		latest := "the task"
		var skills []string
		for n := range 80 {
			messages := round(n, rapid.SliceOfN(size, 1, 4).Draw(t, "results")...)
			switch rapid.IntRange(0, 9).Draw(t, "kind") {
			case 0:
				latest = fmt.Sprintf("task %d %s", n, strings.Repeat("t", min(size.Draw(t, "task"), 5000)))
				messages = append(messages, task(latest))
			case 1:
				skill := fmt.Sprintf("skill %d %s", n%3, strings.Repeat("s", 1500))
				messages[1].Text = skill
				messages[1].Keep = true
				skills = append(skills, skill)
			case 2:
				messages[0].Calls[0].Arguments = strings.Repeat("a", size.Draw(t, "arguments"))
			case 3:
				messages = append(messages, chat.Message{Role: chat.User, Text: "steer" + strings.Repeat("u", size.Draw(t, "steer"))})
			}
			req.Messages = append(req.Messages, messages...)
			if measure(req) <= window.Limit() {
				continue
			}

			s, err := prompt.Shrink(req, prompt.Anchor{}, window, summarizer, false)
			if err != nil {
				t.Fatal(err)
			}
			req.Messages, err = s.Apply("gist"+strings.Repeat("g", size.Draw(t, "summary")), "[ ] to do")
			if err != nil {
				t.Fatal(err)
			}
			if err := wellFormed(req.Messages); err != nil || measure(req) > window.Limit() {
				t.Fatalf("%d tokens, %v", measure(req), err)
			}
			wanted := append([]string{latest}, skills...)
			if s.Summary != nil {
				wanted = append(wanted, "gist", "[ ] to do")
				if got := measure(*s.Summary); got > summarizer.Limit() {
					t.Fatalf("the summary request has %d tokens", got)
				}
			}
			for _, text := range wanted {
				if !mentions(req.Messages, text) {
					t.Fatalf("lost %.20q", text)
				}
			}
		}
	})
}
