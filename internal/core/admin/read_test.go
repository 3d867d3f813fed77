package admin_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/models/llm"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite"
)

func withWindow(tokens int) engine.Options {
	return engine.Options{Config: config.Config{Models: map[string]llm.Profile{"default": {ContextWindow: tokens, MaxOutputTokens: 2000}}}}
}

func TestTranscriptShowsEachMessageOnceAcrossCompactions(t *testing.T) {
	t.Parallel()
	const turns = 12
	var asked atomic.Int32
	c := consoleWith(t, func(r testsuite.ModelRequest) testsuite.Reply {
		if len(r.Tools) == 0 {
			return testsuite.Say("the summary")
		}
		n := asked.Add(1)
		if n > turns {
			return testsuite.Say("done")
		}
		return testsuite.Reply{Text: fmt.Sprint("step ", n, strings.Repeat(" words", 1200))}.And("mail", letter{fmt.Sprint(n)})
	}, withWindow(16_000))

	messages := c.transcript(c.succeed(talk("", "go")))
	if !slices.ContainsFunc(messages, func(m agent.Message) bool { return m.Role == "compaction" && m.Text == "the summary" }) {
		t.Error("the transcript shows no summary")
	}
	messages = slices.DeleteFunc(messages, func(m agent.Message) bool { return m.Role == "compaction" })
	expect.Equal(t, "messages", len(messages), 1+2*turns+1)
}

func TestLaterChunksOfATranscriptIgnoreWhatWasSaidMeanwhile(t *testing.T) {
	t.Parallel()
	long := question
	long.Text = strings.Repeat("é<\"x", 100_000)
	c := consoleWith(t, plays{"go": {long, testsuite.Say("said meanwhile")}}.respond, withWindow(1_000_000))
	r := c.park(talk("", "go"))
	read := c.admin().ReadTranscript
	want := c.whole(read, named(r, ""))
	first := must(c, read, named(r, ""))

	answer(t, r)
	r.End(agent.Succeeded)
	rest := c.whole(read, wire.ReadInput{Run: r.Name(), From: *first.Next})
	expect.Equal(t, "the chunks together", text.Digest(string(first.Data)+rest), text.Digest(want))
	expect.Contains(t, c.whole(read, named(r, "")), "said meanwhile")
}

func TestDiffIsAPatchThatGitApplies(t *testing.T) {
	t.Parallel()
	c := newConsole(t, plays{"go": {
		write("new dir/née.txt", "no newline"),
		question,
		shell(`rm gone; chmod +x script; ln -s script link; printf 'b\r\n' >>crlf; seq 100000 >long; printf '\0\1\2' >binary`),
	}})
	elsewhere := t.TempDir()
	for _, name := range []string{"gone", "script", "crlf", "same"} {
		c.Put(name, "a\r\n")
	}
	c.Check(os.CopyFS(elsewhere, os.DirFS(c.Workspace)))
	r := c.park(c.in("", "go"))
	expect.Contains(t, c.diff(r), "+no newline")

	answer(t, r)
	r.End(agent.Succeeded)
	want := c.tree(c.Workspace)
	expect.Equal(t, "files", len(want), 7)
	c.Put("same", "a person's later edit")
	c.gitApply(elsewhere, c.diff(r))
	expect.Equal(t, "the patched copy", c.tree(elsewhere), want)
	expect.Equal(t, "the diff of a run that changed nothing", c.diff(c.succeed(c.in("", "nothing"))), "")
}

func TestLaterChunksOfALiveRunsDiffAreOfTheSamePatch(t *testing.T) {
	t.Parallel()
	c := newConsole(t, plays{"go": {shell("seq 70000 >long"), question}})
	r := c.park(c.in("", "go"))
	first := must(c, c.admin().ReadDiff, named(r, ""))
	c.Put("long", "short now")

	rest := c.whole(c.admin().ReadDiff, wire.ReadInput{Run: r.Name(), From: *first.Next})
	expect.Contains(t, rest, "+70000\n")
	expect.Contains(t, c.diff(r), "+short now")
}

func TestFileComesWholeAndOnlyFromTheWorkspace(t *testing.T) {
	t.Parallel()
	c := newConsole(t, nil)
	read := c.admin().ReadFile
	content := make([]byte, 1<<20)
	c.Check(errorOf(rand.NewChaCha8([32]byte{}).Read(content)))
	outside := filepath.Join(t.TempDir(), "outside")
	c.Check(os.WriteFile(outside, []byte("private"), 0o600))
	c.Check(os.Symlink(outside, filepath.Join(c.Workspace, "link")))
	c.Put("dir/data", string(content))
	c.Put("huge", "")
	c.Check(os.Truncate(filepath.Join(c.Workspace, "huge"), 65<<20))
	r := c.succeed(c.in("", "go"))

	expect.Equal(t, "content", text.Digest(c.whole(read, named(r, "./dir/data"))), text.Digest(content))
	refuses(c, read, named(r, "missing"), agent.CodeNotFound)
	for _, path := range []string{outside, "../outside", "link", "dir", "huge"} {
		refuses(c, read, named(r, path), agent.CodeInvalidRequest)
	}
	refuses(c, read, named(c.succeed(talk("", "go")), "dir/data"), agent.CodeNotFound)
}

func TestFileThatChangesBetweenChunksIsRefused(t *testing.T) {
	t.Parallel()
	c := newConsole(t, nil)
	c.Put("data", strings.Repeat("a", 400<<10))
	in := named(c.succeed(c.in("", "go")), "data")
	in.From = *must(c, c.admin().ReadFile, in).Next
	c.Put("data", strings.Repeat("b", 401<<10))
	refuses(c, c.admin().ReadFile, in, agent.CodeConflict)
}

func TestRunOfAnotherFirstExecutionIsNotTakenForTheStoredOne(t *testing.T) {
	t.Parallel()
	c := newConsole(t, nil)
	r := c.succeed(talk("", "the stored prompt"))
	read := c.admin().ReadTranscript
	expect.Contains(t, c.whole(read, wire.ReadInput{Run: wire.RunName{ID: r.ID, First: r.Key}}), "the stored prompt")
	for _, name := range []wire.RunName{{ID: r.ID, First: "another"}, {ID: "another", First: r.Key}, {ID: "nul\x00"}, {}} {
		refuses(c, read, wire.ReadInput{Run: name}, agent.CodeNotFound)
	}
}

func TestWatcherThatWaitsGetsTheNextEvent(t *testing.T) {
	t.Parallel()
	c := newConsole(t, plays{"ask": {question}})
	r := c.park(talk("", "ask"))
	in := wire.WatchInput{Run: r.Name()}
	in.After = len(must(c, c.admin().ReadEvents, in).Events)

	var watcher errgroup.Group
	var page wire.Events
	watcher.Go(func() (err error) {
		page, err = try(c, c.admin().ReadEvents, in)
		return err
	})
	answer(t, r)
	c.Check(watcher.Wait())
	if len(page.Events) == 0 || page.Events[0].Type != agent.EventDecided || page.Last {
		t.Errorf("the watcher got %+v", page)
	}
}

func TestWatchOfARunYetToBeAdmittedEndsEmptyWithItsContext(t *testing.T) {
	t.Parallel()
	c := newConsole(t, nil)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	page, err := c.admin().ReadEvents(ctx, c.Operator(), wire.WatchInput{Run: wire.RunName{ID: "later"}})
	c.Check(err)
	expect.Equal(t, "the page", page, wire.Events{})
}

func TestResultComesOnlyWithTheLastPageOfEvents(t *testing.T) {
	t.Parallel()
	var replies []testsuite.Reply
	for i := range 5 { // with JSON's escapes, more than a page holds
		replies = append(replies, testsuite.Reply{Text: strings.Repeat("\x01", 16<<10)}.And("mail", letter{fmt.Sprint(i)}))
	}
	c := newConsole(t, plays{"go": replies})
	r := c.succeed(talk("", "go"))
	in := wire.WatchInput{Run: r.Name(), Closed: true}

	first := must(c, c.admin().ReadEvents, in)
	if first.Last || first.Result != nil {
		t.Fatalf("the first page, of %d events, is the last or has the result", len(first.Events))
	}
	in.After = len(first.Events)
	last := must(c, c.admin().ReadEvents, in)
	expect.Equal(t, "events", len(first.Events)+len(last.Events), 1+4*len(replies)+3)
	expect.Equal(t, "the result", last.Result, r.Result)
}
