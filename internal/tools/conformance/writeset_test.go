//go:build linux

package conformance

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
)

// limited is the request of a run that may write only some paths.
func (s *stage) limited(writable ...string) agent.Request {
	request := s.lead()
	request.Tools.Only = []string{"run_command", "delegate", "child_merge"}
	request.Workspace.Writable = writable
	return request
}

// runOrSkip skips only where this machine allows no user namespaces.
func (s *stage) runOrSkip(request agent.Request) {
	s.t.Helper()
	r := s.Start(request).Advance()
	refused := r.Result != nil && r.Result.Error != nil && r.Result.Error.Code == agent.CodeUnenforceable
	if refused && exec.CommandContext(s.t.Context(), "unshare", "-Urm", "true").Run() != nil {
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

func TestWriteSetEntryTakesEffectOrIsRefused(t *testing.T) {
	onBothKinds(t, cast{"lead": {testsuite.Say("filled"), write("docs/page", "new")}}, func(s *stage) {
		s.Run(s.lead("mkdir docs; touch file; ln -s docs link"), agent.Succeeded)
		refusals := map[string]string{"": "is empty", "link/": "symbolic link", "link/page": "symbolic link", "file/": "not a directory"}
		if s.cloud != nil {
			refusals["docs"] = `list "docs/" instead`
		}
		for entry, why := range refusals {
			request := s.limited(entry)
			request.Tools.Only = []string{"write_file"}
			refusal := s.Run(request, agent.Failed).Error
			expect.Equal(s.t, "the code for "+entry, refusal.Code, agent.CodeInvalidRequest)
			expect.Contains(s.t, refusal.Reason, why)
		}
		request := s.limited(".")
		request.Tools.Only = []string{"write_file"}
		s.Run(request, agent.Succeeded)
		s.holds(map[string]string{"docs/page": "new", "file": "", "link": "-> docs"})
	})
}

// The fake's homes are usually below /tmp, which a command must then keep.
func TestConfinedCommandInASandboxHasItsOwnTmp(t *testing.T) {
	homes, err := os.MkdirTemp("/var/tmp", "reckon-test-")
	if err != nil {
		t.Skip(err)
	}
	t.Cleanup(func() { expect.NoError(t, os.RemoveAll(homes)) })
	cloud := startFake(t, homes)
	note := "/tmp/" + filepath.Base(homes)
	team := cast{"lead": {shell("printf scratch >" + note + " && cp " + note + " docs/page")}}
	s := &stage{Worker: coretest.NewWorker(t, team.respond, engine.Options{Config: settingsFor(cloud)}), t: t, cloud: cloud}
	s.runOrSkip(s.limited("docs/"))
	s.holds(map[string]string{"docs/page": "scratch"})
	s.outside("[ ! -e " + note + " ]")
}
