package team_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/internal/workspace/snapshot"
)

var delegateAndMerge = []reply{use("delegate", assign("worker", "a")), use("child_merge", child(0))}

func TestMergeNamesAndKeepsTheIgnoredFilesThatItLeavesOut(t *testing.T) {
	t.Parallel()
	s := newStage(t, cast{
		"lead": delegateAndMerge,
		"a":    {use("write_file", file("dist/report.html", "report")).And("write_file", file("small", "s"))},
	})
	s.Put(".gitignore", "dist/\n")
	r := s.Start(s.lead())
	r.End(agent.Succeeded)
	s.heard("lead", "Merged 1 files", "dist/report.html")
	kept, err := s.Engine.Admin.ReadFile(t.Context(), s.Operator(), wire.ReadInput{Run: r.Children()[0].Name(), Name: "dist/report.html"})
	s.Check(err)
	expect.Equal(t, "the child's file", string(kept.Data), "report")
}

func TestChildKeepsToAWriteSetOfFilesYetToBeMade(t *testing.T) {
	t.Parallel()
	s := newStage(t, cast{
		"lead": delegateAndMerge,
		"a": {
			use("write_file", file("new.md", "new")).And("write_file", file("other.md", "x")).
				And("run_command", command("echo x > stray.md; mkdir -p docs; echo page > docs/page.md")),
		},
	})
	r := s.lead()
	r.Tools.Only = []string{"delegate", "child_merge", "write_file", "run_command"} // a write set cannot bind the tool "post"
	r.Workspace.Writable = []string{"new.md", "unused.md", "docs/"}
	s.Run(r, agent.Succeeded)
	s.heard("lead", "Merged 2 files")
	s.hasFiles(map[string]string{"new.md": "new", "docs/page.md": "page\n"})
}

func TestMergeIsHeldToTheRulesForWriting(t *testing.T) {
	t.Parallel()
	s := newStage(t, cast{
		"lead": {use("delegate", assign("worker", "a")).And("delegate", assign("worker", "b")), use("child_merge", child(0)).And("child_merge", child(1))},
		"a":    {use("run_command", command("echo a | tee a.txt > LICENSE"))},
		"b":    {use("run_command", command("echo b > ci.yml"))},
	})
	guarded := s.lead()
	guarded.Tools.Deny = []string{"write_file(LICENSE)"}
	guarded.Tools.Ask = []string{"write_file(*.yml)"}
	r := s.Start(guarded)
	pending := r.Await(agent.PendingApproval)
	expect.Equal(t, "what waits", pending.Tool, "child_merge")
	expect.Contains(t, pending.Reason, "ci.yml")
	s.hasFiles(nil)

	s.approve(r)
	r.End(agent.Succeeded)
	s.heard("lead", "write_file(LICENSE) denies", "Merged 1")
	s.hasFiles(map[string]string{"ci.yml": "b\n"})
}

func TestMergeJoinsEditsToOneFileAndTakesNothingOfAChildThatConflicts(t *testing.T) {
	t.Parallel()
	edit := func(line, by string) []reply {
		return []reply{use("run_command", command(fmt.Sprintf(`echo >%[2]s; sed 's/^%[1]s/& %[2]s/' shared >next && mv next shared`, line, by)))}
	}
	s := newStage(t, cast{
		"lead": {
			use("delegate", assign("worker", "a")).And("delegate", assign("worker", "b")).And("delegate", assign("worker", "rival")),
			use("child_merge", child(0)).And("child_merge", child(1)).And("child_merge", child(2)),
		},
		"a":     edit("one", "a"),
		"b":     edit("five", "b"),
		"rival": edit("one", "rival"),
	})
	s.Put("shared", "one\ntwo\nthree\nfour\nfive\n")
	result := s.Run(s.lead(), agent.Succeeded)
	s.heard("lead", "Merged 2 files", "Merged 2 files", "nothing was merged", "shared")
	s.hasFiles(map[string]string{"a": "\n", "b": "\n", "shared": "one a\ntwo\nthree\nfour\nfive b\n"})
	expect.Equal(t, "changed", result.Changed, []string{"a", "b", "shared"})
	expect.Equal(t, "copies, of which the rival's stays", len(s.copies()), 1)
}

func TestMergeSaysWhyAChildHasNothingToGiveYet(t *testing.T) {
	t.Parallel()
	s := newStage(t, cast{"lead": {
		use("delegate", background("worker", "live")).And("delegate", assign("reader", "read")).And("delegate", assign("worker", "idle")),
		use("child_merge", child(0)).And("child_merge", child(1)).And("child_merge", child(2)),
	}})
	result := s.Run(s.lead(agent.Role{Name: "worker"}, agent.Role{Name: "reader", Tools: []string{"read_file"}}), agent.Succeeded)
	s.heard("lead", "has not ended; wait", "only read", "Merged 0 files")
	expect.Equal(t, "side effects", result.SideEffects, agent.EffectsNone)
}

func TestCopyThatIsGoneIsNotMergedAsADeletionOfEverything(t *testing.T) {
	t.Parallel()
	s := newStage(t, cast{"lead": {delegateAndMerge[0], question, delegateAndMerge[1]}, "a": {use("write_file", file("a", "1"))}})
	s.Put("precious", "kept")
	r := s.Start(s.lead())
	s.answer(r)
	s.Check(os.RemoveAll(s.copies()[0]))
	expect.Equal(t, "unmerged", r.End(agent.Succeeded).Unmerged, nil)
	s.heard("lead", "has expired")
	s.hasFiles(map[string]string{"precious": "kept"})
}

func TestMergeWaitsForTheParentsBackgroundJob(t *testing.T) {
	t.Parallel()
	s := newStage(t, cast{
		"lead": {delegateAndMerge[0], use("run_command", args{"command": "sleep 60", "background": true}), delegateAndMerge[1]},
		"a":    {use("write_file", file("a", "1"))},
	})
	s.Run(s.lead(), agent.Succeeded)
	s.heard("lead", "may be writing to the workspace")
	s.hasFiles(nil)
}

func TestGrandchildsWorkReachesTheRootOnlyThroughBothMerges(t *testing.T) {
	t.Parallel()
	s := newStage(t, cast{
		"lead": {delegateAndMerge[0], question, delegateAndMerge[1]},
		"a":    {use("delegate", assign("worker", "leaf")), use("child_merge", child(0))},
		"leaf": {use("write_file", file("deep/file", "the leaf's"))},
	})
	r := s.Start(s.lead())
	s.answer(r)
	s.heard("lead", "until you call child_merge", "files written: deep/file")
	s.hasFiles(nil)

	r.End(agent.Succeeded)
	s.hasFiles(map[string]string{"deep/file": "the leaf's"})
	expect.Equal(t, "copies", s.copies(), nil)
}

func TestConflictShowsBothSidesAndIsResolvedFileByFile(t *testing.T) {
	t.Parallel()
	s := newStage(t, cast{
		"lead": {
			delegateAndMerge[0], question, delegateAndMerge[1],
			use("child_merge", args{"child_id": "$0", "keep_mine": []string{"one", "hidden"}, "take_child": []string{"two"}}),
		},
		"a": {use("run_command", command(`for f in one two hid*; do printf 'child\n2\nend\n' > $f; done`))},
	})
	putAll := func(content string) {
		for _, name := range []string{"one", "two", "hidden"} {
			s.Put(name, content)
		}
	}
	putAll("1\n2\n3\n")
	lead := s.lead()
	lead.Tools.Deny = []string{"read_file(hidden)"}
	r := s.Start(lead)
	s.answer(r)
	putAll("parent\n2\n3\n")
	r.End(agent.Succeeded)
	s.heard("lead", "3 files conflict", "hidden:\nIts content is not shown", "one:\n<<<<<<< the workspace, at line 1\nparent\n||||||| before\n1\n=======\nchild\n>>>>>>>", "Merged 3")
	s.hasFiles(map[string]string{"one": "parent\n2\nend\n", "two": "child\n2\nend\n", "hidden": "parent\n2\nend\n"})
}

func TestConflictDoesNotShowACredentialFile(t *testing.T) {
	t.Parallel()
	s := newStage(t, cast{"lead": {delegateAndMerge[0], question, delegateAndMerge[1]}})
	s.Put(".env", "old\n")
	r := s.Start(s.lead())
	s.answer(r)
	s.Put(".env", "SECRET\n")
	s.Check(os.Remove(filepath.Join(s.copies()[0], ".env")))
	r.End(agent.Succeeded)
	s.heard("lead", "1 files conflict", ".env:\nIts content is not shown")
	expect.Equal(t, "the model saw it", bytes.Contains(s.LastRequest().Body, []byte("SECRET")), false)
}

func TestConflictIsSettledByAnyFormOfItsPath(t *testing.T) {
	t.Parallel()
	team := cast{"a": {use("write_file", file("one", "child")).And("write_file", file("two", "child"))}}
	s := newStage(t, team)
	team["lead"] = []reply{
		delegateAndMerge[0], use("write_file", file("one", "parent")).And("write_file", file("two", "parent")),
		use("child_merge", args{"child_id": "$0", "keep_mine": []string{"one", "tow"}}),
		use("child_merge", args{"child_id": "$0", "keep_mine": []string{"./one"}, "take_child": []string{filepath.Join(s.Workspace, "two")}}),
	}
	s.Run(s.lead(), agent.Succeeded)
	s.hasFiles(map[string]string{"one": "parent", "two": "child"})
	s.heard("lead", "1 files conflict: two", "The child did not change: tow")
}

func TestMergeTakesFilesTooLargeForACheckpoint(t *testing.T) {
	t.Parallel()
	const large = snapshot.MaxFileBytes + 1
	s := newStage(t, cast{
		"lead": {delegateAndMerge[0], question, delegateAndMerge[1], use("child_merge", args{"child_id": "$0", "take_child": []string{"both"}})},
		"a":    {use("run_command", command("printf x | dd of=edited conv=notrunc; cp edited new; cp edited both; rm deleted"))},
	})
	for _, name := range []string{"edited", "deleted", "both", "untouched"} {
		s.Put(name, "")
		s.Check(os.Truncate(filepath.Join(s.Workspace, name), large))
	}
	r := s.Start(s.lead())
	s.answer(r)
	s.Put("untouched", "the parent's")
	s.Check(os.Truncate(filepath.Join(s.Workspace, "both"), large+1))
	r.End(agent.Succeeded)
	s.heard("lead", "1 files conflict: both", "over 16 MiB", "Merged 4 files")
	for _, name := range []string{"edited", "new", "both"} {
		if got := s.File(name); len(got) != large || got[0] != 'x' {
			t.Errorf("%s has %d bytes, which begin with %.1q", name, len(got), got)
		}
	}
	expect.Equal(t, "the other files", len(s.File("deleted")+s.File("untouched")), len("the parent's"))
	expect.Equal(t, "copies", s.copies(), nil)
}
