package live_test

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/live"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/wire"
)

func TestTextIsShownOnce(t *testing.T) {
	text := func(turn, attempt, offset int, text string) []wire.Live {
		return []wire.Live{{Turn: turn, Attempt: attempt, Offset: offset, Text: text}}
	}
	for name, c := range map[string]struct {
		looks [][]wire.Live
		want  []string
	}{
		"tails that overlap": {[][]wire.Live{text(1, 1, 0, "ab"), text(1, 1, 0, "ab"), text(1, 1, 1, "bcd")}, []string{"text 0 ab", "text 2 cd"}},
		"a gap":              {[][]wire.Live{text(1, 1, 0, "ab"), text(1, 1, 9, "z")}, []string{"text 0 ab", "text 9 z"}},
		"an older copy":      {[][]wire.Live{text(1, 1, 0, "ab"), text(1, 1, 0, "a"), text(1, 1, 0, "abc")}, []string{"text 0 ab", "text 2 c"}},
		"a second attempt":   {[][]wire.Live{text(1, 1, 0, "ab"), nil, text(1, 2, 0, "x")}, []string{"text 0 ab", "text_reset 0 ", "text 0 x"}},
		"the next turn":      {[][]wire.Live{text(1, 1, 0, "ab"), text(2, 2, 0, "x")}, []string{"text 0 ab", "text 0 x"}},
		"a call's output":    {[][]wire.Live{{{Turn: 1, ID: "call", Text: "a"}}, {{Turn: 1, ID: "call", Text: "ab"}}}, []string{"tool_output 0 a", "tool_output 1 b"}},
	} {
		var news live.News
		var got []string
		for _, tails := range c.looks {
			news = live.Compare(tails, news.Shown)
			for _, event := range news.Events {
				got = append(got, fmt.Sprintf("%s %d %s", event.Type, event.Data.Offset, event.Data.Text))
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestTextReachesAnotherWorkerUntilItsReplyIsStored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		records, err := store.Open(t.Context(), filepath.Join(t.TempDir(), "store.db"))
		if err != nil {
			t.Fatal(err)
		}
		defer records.Close()
		inCompany := func() bool { return false }
		writer := live.NewBoard(records, inCompany, zap.NewNop())
		reader := live.NewBoard(records, inCompany, zap.NewNop())
		want := func(run store.Run, want string) {
			t.Helper()
			time.Sleep(time.Second)
			tails, err := store.Get(t.Context(), records, func(tx *store.Tx) []wire.Live { return reader.Current(tx, run) })
			got := ""
			for _, tail := range tails {
				got += tail.Text
			}
			if err != nil || got != want {
				t.Errorf("the other worker has %q (%v), want %q", got, err, want)
			}
		}

		call, end := context.WithCancel(t.Context())
		show := writer.Open(call, "run", wire.Live{Turn: 1, Attempt: 1})
		show("Hello")
		show(", world")
		asking := store.Run{Key: "run", Sent: 1, InFlight: new(agent.Usage)}
		want(asking, "Hello, world")
		want(store.Run{Key: "run", Sent: 1, Step: 1}, "")
		want(store.Run{Key: "run", Sent: 2, InFlight: new(agent.Usage)}, "")
		end()
		time.Sleep(time.Minute)
		want(asking, "")
	})
}
