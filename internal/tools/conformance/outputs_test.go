//go:build linux

package conformance

import (
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite"
)

// diffHas checks which of two files a run's diff names.
func (s *stage) diffHas(r *coretest.Run, named, unnamed string) {
	s.t.Helper()
	chunk, err := s.Engine.Admin.ReadDiff(s.t.Context(), s.Operator(), wire.ReadInput{Run: r.Name()})
	s.Check(err)
	if diff := string(chunk.Data); !strings.Contains(diff, "b/"+named) || strings.Contains(diff, unnamed) {
		s.t.Errorf("the diff is:\n%s", diff)
	}
}

func (s *stage) get(r *coretest.Run, name string) string {
	s.t.Helper()
	chunk, err := s.Engine.Admin.ReadFile(s.t.Context(), s.Operator(), wire.ReadInput{Run: r.Name(), Name: name})
	s.Check(err)
	return string(chunk.Data)
}

func TestChildsDiffHasOnlyItsOwnWorkAndOutlivesTheMerge(t *testing.T) {
	team := cast{"lead": {write("parents", "1"), delegate("a"), merge}, "a": {write("childs", "2")}}
	onBothKinds(t, team, func(s *stage) {
		r := s.Start(s.lead())
		r.End(agent.Succeeded)
		s.diffHas(r.Children()[0], "childs", "parents")
	})
}

func TestRewoundRunsOutputsOutliveTheSandbox(t *testing.T) {
	s := inSandbox(t, cast{"lead": {write("report", "kept"), write("undone", "1")}})
	request := s.lead()
	request.Targets = []string{"report"}
	r := s.Start(request)
	r.End(agent.Succeeded)
	_, err := s.rewind(r, agent.Rewind{Turn: 2})
	s.Check(err)
	s.cloud.Expire(s.cloud.Sandboxes()[0].ID)
	expect.Equal(t, "the target", s.get(r, "report"), "kept")
	s.diffHas(r, "report", "undone")
}

func TestTargetOfALaterRunThatWasUndoneIsReadAsItIs(t *testing.T) {
	script := []testsuite.Reply{write("report", "first"), write("other", "1"), testsuite.Say("done"), shell("printf later >report")}
	onBothKinds(t, cast{"lead": script}, func(s *stage) {
		first := s.Start(s.lead())
		first.End(agent.Succeeded)
		request := s.lead()
		request.Targets = []string{"report"}
		later := s.Start(request)
		later.End(agent.Succeeded)
		expect.Equal(s.t, "the target at first", s.get(later, "report"), "later")
		_, err := s.rewind(first, agent.Rewind{Turn: 2, Force: true})
		s.Check(err)
		expect.Equal(s.t, "the target", s.get(later, "report"), "first")
	})
}

func TestTargetsOfLaterRunsOutliveTheSandboxAsARewindLeavesThem(t *testing.T) {
	s := inSandbox(t, cast{"lead": {write("report", "first"), write("other", "1"), testsuite.Say("done"), shell("printf later >report")}})
	first := s.Start(s.lead())
	first.End(agent.Succeeded)
	request := s.lead()
	request.Targets = []string{"report"}
	writer := s.Start(request)
	writer.End(agent.Succeeded)
	reader := s.Start(request)
	reader.End(agent.Succeeded)
	_, err := s.rewind(first, agent.Rewind{Turn: 2, Force: true})
	s.Check(err)
	s.cloud.Expire(s.cloud.Sandboxes()[0].ID)
	expect.Equal(t, "the target of the run that only had it", s.get(reader, "report"), "first")
	expect.Equal(t, "the target of the run that wrote it", s.get(writer, "report"), "first")
}

func TestChildInASandboxIsUnmergedOnlyIfItsLargeFileDiffers(t *testing.T) {
	for line, unmerged := range map[string]int{"touch large": 0, "printf x | dd of=large conv=notrunc": 1, "echo >>large": 1} {
		s := inSandbox(t, cast{"lead": {delegate("a")}, "a": {shell(line)}})
		result := s.Run(s.lead("head -c 17000000 /dev/zero >large"), agent.Succeeded)
		expect.Equal(t, line, len(result.Unmerged), unmerged)
	}
}
