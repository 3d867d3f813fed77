//go:build linux

package conformance

import (
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite"
)

func TestChildsWorkArrivesOnlyByAMergeAndIsRewoundWithIt(t *testing.T) {
	team := cast{
		"lead": {delegate("a"), shell("ls | tr '\\n' ,; sed -i s/1/lead/ shared"), merge},
		"a":    {write("dir/new", "new"), shell("sed -i s/5/child/ shared; rm old; ln -s shared link")},
	}
	onBothKinds(t, team, func(s *stage) {
		r := s.Start(s.lead("seq 5 >shared; printf old >old"))
		r.End(agent.Succeeded)
		s.heard("old,shared,", "Merged 4 files")
		s.holds(map[string]string{"shared": "lead\n2\n3\n4\nchild\n", "dir/new": "new", "link": "-> shared"})
		_, err := s.Engine.Admin.ReadFile(s.t.Context(), s.Operator(), wire.ReadInput{Run: r.Children()[0].Name(), Name: "shared"})
		if err == nil {
			s.t.Error("the merged copy is still there")
		}
		_, err = s.rewind(r, agent.Rewind{Turn: 1})
		s.Check(err)
		s.holds(map[string]string{"shared": "1\n2\n3\n4\n5\n", "old": "old"})
	})
}

func TestConflictsShowBothSidesAndAreSettledFileByFile(t *testing.T) {
	settle := testsuite.Use("child_merge", `{"child_id": "$CHILD", "keep_mine": ["one"], "take_child": ["two", "gone"]}`)
	team := cast{
		"lead": {delegate("a"), shell("sed -i s/1/lead/ one two; rm gone"), merge, settle},
		"a":    {shell("sed -i 's/1/child/; s/3/end/' one two gone")},
	}
	onBothKinds(t, team, func(s *stage) {
		s.Run(s.lead("seq 3 | tee one two gone"), agent.Succeeded)
		s.heard("3 files conflict", "one:\n<<<<<<< the workspace, at line 1\nlead\n||||||| before\n1\n=======\nchild\n>>>>>>>",
			"The workspace has no such file", "Merged 3 files")
		s.holds(map[string]string{"one": "lead\n2\nend\n", "two": "child\n2\nend\n", "gone": "child\n2\nend\n"})
	})
}

func TestMergeReplacesNamesWhateverTheyHeld(t *testing.T) {
	const setup = "mkdir d v1 v2; printf 1 | tee x d/f v1/f v2/f; ln -s v1 current; ln -s v1 old; ln -s ../elsewhere out"
	team := cast{
		"lead": {delegate("a"), merge},
		"a":    {shell("rm -r x d old; mkdir x; printf 2 | tee x/y d; ln -sfn v2 current; ln -sfn v2 out")},
	}
	onBothKinds(t, team, func(s *stage) {
		s.Run(s.lead(setup), agent.Succeeded)
		s.heard("Merged 7 files")
		s.holds(map[string]string{"x/y": "2", "d": "2", "v1/f": "1", "v2/f": "1", "current": "-> v2", "out": "-> v2"})
	})
}

func TestFileInTheWayOfAChildsDirectoryIsAConflict(t *testing.T) {
	settle := testsuite.Use("child_merge", `{"child_id": "$CHILD", "keep_mine": ["x/y"]}`)
	team := cast{"lead": {delegate("a"), write("x", "lead"), merge, settle}, "a": {write("x/y", "child"), write("z", "child")}}
	onBothKinds(t, team, func(s *stage) {
		s.Run(s.lead(), agent.Succeeded)
		s.heard(`"x" is in the way of "x/y"`)
		s.holds(map[string]string{"x": "lead", "z": "child"})
	})
}

func TestChildThatChangedNothingIsNotUnmerged(t *testing.T) {
	team := cast{"lead": {delegate("a")}, "a": {shell("touch test.pyc")}}
	onBothKinds(t, team, func(s *stage) {
		expect.Equal(s.t, "unmerged", s.Run(s.lead("echo '*.pyc' >.gitignore"), agent.Succeeded).Unmerged, nil)
	})
}

func TestWorkThatWentWithItsSandboxIsNoLongerUnmerged(t *testing.T) {
	look := testsuite.Use("child_result", `{"child_id": "$CHILD"}`)
	s := inSandbox(t, cast{"lead": {delegate("a"), testsuite.Say("later"), look}, "a": {write("a", "1")}})
	first := s.Start(s.lead())
	expect.Equal(t, "unmerged", len(first.End(agent.Succeeded).Unmerged), 1)
	var box store.Sandbox
	s.Read(func(tx *store.Tx) { box, _ = tx.FindSandbox(tx.Run(first.Key).Session) })
	s.Check(s.Engine.Sandboxes.Kill(t.Context(), &box))

	expect.Equal(t, "unmerged", s.Run(s.lead(), agent.Succeeded).Unmerged, nil)
	s.heard("has expired, unmerged")
}

func TestIgnoredFilesAreCopiedButNotMerged(t *testing.T) {
	team := cast{"lead": {delegate("a"), merge}, "a": {shell("cp out/same out/report; cp out/same seen")}}
	onBothKinds(t, team, func(s *stage) {
		r := s.Start(s.lead("echo out/ >.gitignore; mkdir out; printf built >out/same"))
		r.End(agent.Succeeded)
		s.heard("Merged 1 files", "unreadable: out/report\n")
		s.holds(map[string]string{".gitignore": "out/\n", "out/same": "built", "seen": "built"})
		kept, err := s.Engine.Admin.ReadFile(s.t.Context(), s.Operator(), wire.ReadInput{Run: r.Children()[0].Name(), Name: "out/report"})
		s.Check(err)
		expect.Equal(s.t, "the child's file", string(kept.Data), "built")
	})
}

func TestGrandchildWorksOnACopyOfTheCopy(t *testing.T) {
	team := cast{
		"lead": {delegate("a"), merge},
		"a":    {write("a", "1"), delegate("leaf"), merge},
		"leaf": {shell("cp a b")},
	}
	onBothKinds(t, team, func(s *stage) {
		request := s.lead()
		request.Roles[0].Checks = []agent.Check{{Name: "made", Command: "test -e b"}}
		s.Run(request, agent.Succeeded)
		s.holds(map[string]string{"a": "1", "b": "1"})
	})
}

func TestLaterRunMergesWhatAnEarlierOneLeft(t *testing.T) {
	team := cast{"lead": {delegate("a"), testsuite.Say("later"), merge}, "a": {write("a", "1")}}
	onBothKinds(t, team, func(s *stage) {
		left := s.Run(s.lead(), agent.Succeeded).Unmerged
		if len(left) != 1 {
			s.t.Fatalf("unmerged are %q", left)
		}
		s.holds(map[string]string{})
		next := s.lead()
		next.Roles = nil
		expect.Equal(s.t, "unmerged", s.Run(next, agent.Succeeded).Unmerged, nil)
		s.holds(map[string]string{"a": "1"})
	})
}
