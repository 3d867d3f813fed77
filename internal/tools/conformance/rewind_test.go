//go:build linux

package conformance

import (
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/expect"
)

func TestRewindRestoresWhatCommandsChangedAndSparesWhatIsIgnored(t *testing.T) {
	const setup = `printf 'out/\n' >.gitignore; printf 1 >edited; printf 2 >$'odd\n"name\\'; chmod 750 edited
		mkdir dir; printf 3 >dir/inner; printf 4 >file; ln -s edited link`
	const havoc = `printf x >edited; chmod 600 edited; rm -r odd* dir file link .gitignore; printf x >dir
		mkdir -p file new/deep out; printf x | tee file/inner new/deep/x out/built; ln -s dir link`
	onBothKinds(t, cast{"lead": {write("first", "kept"), shell(havoc)}}, func(s *stage) {
		r := s.Start(s.lead(setup))
		r.End(agent.Succeeded)
		rewound, err := s.rewind(r, agent.Rewind{Turn: 2})
		s.Check(err)
		s.holds(map[string]string{
			".gitignore": "out/\n", "edited": "1", "odd\n\"name\\": "2", "dir/inner": "3", "file": "4",
			"link": "-> edited", "first": "kept", "out/built": "x",
		})
		expect.Equal(s.t, "the mode", s.outside("stat -c %a edited; [ ! -e new ]"), "750\n")
		expect.Equal(s.t, "calls that stand", rewound.StandingCount, 1)
	})
}

func TestRewindLosesLaterEditsOnlyIfForced(t *testing.T) {
	onBothKinds(t, cast{"lead": {write("a", "the run's")}}, func(s *stage) {
		r := s.Start(s.lead())
		r.End(agent.Succeeded)
		s.outside("printf mine >a")
		s.refusesRewind(r, 1, "files have changed")
		s.holds(map[string]string{"a": "mine"})
		_, err := s.rewind(r, agent.Rewind{Turn: 1, Force: true})
		s.Check(err)
		s.holds(map[string]string{})
	})
}

func TestRewindKeepsToTheWriteSet(t *testing.T) {
	onBothKinds(t, cast{"lead": {write("docs/a", "the run's")}}, func(s *stage) {
		request := s.lead()
		request.Tools.Only = []string{"write_file"}
		request.Workspace.Writable = []string{"docs/"}
		r := s.Start(request)
		r.End(agent.Succeeded)
		s.outside("printf mine >other")
		_, err := s.rewind(r, agent.Rewind{Turn: 1, Force: true})
		s.Check(err)
		s.holds(map[string]string{"other": "mine"})
	})
}

func TestRewindSaysThatTheFilesWentWithTheSandbox(t *testing.T) {
	s := inSandbox(t, cast{"lead": {write("a", "1")}})
	r := s.Start(s.lead())
	r.End(agent.Succeeded)
	s.cloud.Expire(s.cloud.Sandboxes()[0].ID)
	s.refusesRewind(r, 1, "gone with their sandbox")
	rewound, err := s.rewind(r, agent.Rewind{Turn: 1, Force: true})
	s.Check(err)
	expect.Equal(t, "files restored", rewound.FileCount, 0)
	expect.Equal(t, "calls that stand", rewound.StandingCount, 1)
}
