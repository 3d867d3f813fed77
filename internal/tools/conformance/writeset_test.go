//go:build linux

package conformance

import (
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/testsuite"
)

// limited is the request of a run that may write only some paths.
func (s *stage) limited(writable ...string) agent.Request {
	request := s.lead()
	request.Tools.Only = []string{"run_command", "delegate", "child_merge"}
	request.Workspace.Writable = writable
	return request
}

// runOrSkip skips where this machine cannot confine commands.
func (s *stage) runOrSkip(request agent.Request) {
	s.t.Helper()
	r := s.Start(request).Advance()
	if r.Result != nil && r.Result.Error != nil && r.Result.Error.Code == agent.CodeUnenforceable {
		s.t.Skip(r.Result.Error)
	}
	r.End(agent.Succeeded)
}

func TestCommandsKeepToTheWriteSet(t *testing.T) {
	const command = `printf new | tee docs/page listed other stray ../escaped >/dev/null; rm other
		ln -s ../other docs/link; printf new >docs/link; rm docs/link
		printf scratch >"$HOME/note" && cp "$HOME/note" "$TMPDIR" && cat "$TMPDIR/note"`
	onBothKinds(t, cast{"lead": {testsuite.Say("filled"), shell(command)}}, func(s *stage) {
		s.Run(s.lead("printf old | tee listed other"), agent.Succeeded)
		s.runOrSkip(s.limited("docs/", "docs/sub/", "listed"))
		s.heard("scratch")
		s.holds(map[string]string{"docs/page": "new", "listed": "new", "other": "old"})
		s.outside("[ ! -e ../escaped ]")
	})
}

func TestChildsCommandsKeepToTheWriteSet(t *testing.T) {
	team := cast{"lead": {delegate("a"), merge}, "a": {shell("printf new | tee docs/page stray ~/workspace/docs/direct")}}
	onBothKinds(t, team, func(s *stage) {
		s.runOrSkip(s.limited("docs/"))
		s.holds(map[string]string{"docs/page": "new"})
	})
}
