package admin_test

import (
	"os"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite"
)

// oldRuns asks for what has ended by now, and everything for the named sessions too.
func oldRuns() wire.CollectInput { return wire.CollectInput{Before: time.Now()} }

func everything() wire.CollectInput { return wire.CollectInput{Before: time.Now(), Sessions: true} }

// collect does what `reckon gc` does.
func (c console) collect(in wire.CollectInput) agent.Collected {
	c.t.Helper()
	total := must(c, c.admin().CollectRecords, in)
	in.Host = c.Engine.Host.ID
	files := must(c, c.admin().CollectFiles, in)
	total.Paths = files.Paths
	total.Bytes = files.Bytes
	return total
}

func TestCollectSparesWhatIsStillNeeded(t *testing.T) {
	t.Parallel()
	c := newConsole(t, plays{
		"old":   {shell("echo old >old")},
		"idle":  {shell("echo idle >idle")},
		"live":  {shell("echo live >live"), question},
		"doubt": {write("doubt", "1"), testsuite.Use("lose", nil)},
	})
	old := c.succeed(managed("", "old"))
	idle := c.succeed(managed("named", "idle"))
	live := c.park(managed("", "live"))
	doubt, settle := c.leaveOpen(managed("", "doubt"))
	c.succeed(c.in("", "old"))
	c.Put("dir/.reckon-staging-0-1", "half a write")

	if young := c.collect(wire.CollectInput{Before: time.Now().Add(-time.Hour)}); young.Runs+young.Paths > 0 {
		t.Errorf("young runs were collected: %+v", young)
	}
	planned := c.collect(wire.CollectInput{Before: time.Now(), DryRun: true})
	expect.Equal(t, "a file after a dry run", c.whole(c.admin().ReadFile, named(old, "old")), "old\n")
	expect.Equal(t, "runs and sessions", []int{planned.Runs, planned.Sessions}, []int{2, 2})
	expect.Equal(t, "what went", c.collect(oldRuns()), planned)
	refuses(c, c.admin().ReadTranscript, named(old, ""), agent.CodeNotFound)
	expect.Equal(t, "managed workspaces", len(c.dataFiles("workspaces/*")), 3)
	expect.Equal(t, "the user's files", len(c.tree(c.Workspace)), 1)

	answer(t, live)
	live.End(agent.Succeeded)
	settle()
	for _, r := range []*coretest.Run{idle, live, doubt} {
		expect.Contains(t, c.diff(r), "new file")
	}
	expect.Equal(t, "runs", c.collect(everything()).Runs, 3)
	expect.Equal(t, "sessions", c.sessionNames(), nil)
	for _, pattern := range []string{"workspaces/*", "homes/*", "jobs/*", "checkpoints/*/*"} {
		expect.Equal(t, pattern, c.dataFiles(pattern), nil)
	}
}

func TestNamedSessionKeepsItsConversationWhenItsEarlierRunsAreCollected(t *testing.T) {
	t.Parallel()
	c := newConsole(t, plays{"first": {write("a", "1"), testsuite.Say("the first answer")}})
	first := c.succeed(managed("s", "first"))
	second := c.succeed(managed("s", "second"))

	expect.Equal(t, "runs", c.collect(oldRuns()).Runs, 1)
	expect.Contains(t, refuses(c, c.admin().ReadTranscript, named(first, ""), agent.CodeNotFound), "deleted")
	expect.Equal(t, "the earlier run's file", c.whole(c.admin().ReadFile, named(second, "a")), "1")
	c.succeed(managed("s", "third"))
	expect.Contains(t, c.lastHeard(), "the first answer")
}

func TestCollectTakesAChildOnlyWithItsParent(t *testing.T) {
	t.Parallel()
	c := newConsole(t, plays{"go": {delegation, question}, "help": {write("a", "the child's")}})
	request := c.in("", "go")
	request.Roles = aide
	parent := c.park(request)
	child := parent.Children()[0]

	expect.Equal(t, "runs while the parent is live", c.collect(everything()).Runs, 0)
	expect.Equal(t, "the child's file", c.whole(c.admin().ReadFile, named(child, "a")), "the child's")

	answer(t, parent)
	parent.End(agent.Succeeded)
	expect.Equal(t, "runs", c.collect(oldRuns()).Runs, 2)
	expect.Equal(t, "copies", c.dataFiles("copies/*"), nil)
	refuses(c, c.admin().ReadTranscript, named(child, ""), agent.CodeNotFound)
}

func TestTerminatedRunIsEndedByOneCollectionAndDeletedByTheNext(t *testing.T) {
	t.Parallel()
	c := newConsole(t, plays{"ask": {question}})
	r := c.park(managed("", "ask"))
	r.Terminate()

	expect.Equal(t, "runs that the first took", c.collect(oldRuns()).Runs, 0)
	expect.Contains(t, c.whole(c.admin().ReadTranscript, named(r, "")), "Go on?")
	expect.Equal(t, "runs that the second took", c.collect(oldRuns()).Runs, 1)
	expect.Equal(t, "workspaces", c.dataFiles("workspaces/*"), nil)
}

func TestCollectSparesARunThatTemporalMayTryAgain(t *testing.T) {
	t.Parallel()
	c := newConsole(t, nil)
	r := c.Start(talk("", "go"))
	failure := wire.FinishInput{Ref: r.Opened.Ref, Error: agent.Errorf(agent.CodeModelUnavailable, "down")}
	c.Check(errorOf(coretest.Do(r, c.Engine.Runs.Finish, failure)))

	expect.Equal(t, "runs while its workflow is open", c.collect(everything()).Runs, 0)
	r.Terminate()
	expect.Equal(t, "runs once it has closed", c.collect(everything()).Runs, 1)
}

func TestCollectLeavesDirectoriesOfWhichTheStoreHasNoTrace(t *testing.T) {
	t.Parallel()
	c := newConsole(t, nil)
	aged := func(name string, age time.Duration) string {
		dir := c.Engine.Config.Dir(config.Workspaces, name)
		c.Check(os.MkdirAll(dir, 0o700))
		c.Check(os.Chtimes(dir, time.Time{}, time.Now().Add(-age)))
		return dir
	}
	aged(".reckon-staging-abandoned", 2*time.Hour)
	kept := []string{aged(".reckon-staging-under-way", time.Minute), aged("of-another-store", 1000*time.Hour)}

	c.collect(everything())
	expect.Equal(t, "directories", c.dataFiles("workspaces/*"), kept)
}

func TestCollectLeavesStagingFilesWhereARunIsAtWork(t *testing.T) {
	t.Parallel()
	const staging = ".reckon-staging-0-1"
	c := newConsole(t, plays{"ask": {question}})
	r := c.park(c.in("", "ask"))
	c.Put(staging, "half a write")
	c.Put(".git/"+staging, "not reckon's")

	c.collect(oldRuns())
	expect.Equal(t, "the file while the run is live", c.File(staging), "half a write")
	answer(t, r)
	r.End(agent.Succeeded)
	c.collect(oldRuns())
	expect.Equal(t, "the file afterwards", c.File(staging), "")
	expect.Equal(t, "the file in .git", c.File(".git/"+staging), "not reckon's")
}
