package preflight_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
)

func TestGuidesArriveOnceAndWhenTheirDirectoryIsTouched(t *testing.T) {
	read := testsuite.Use("read_file", args{"path": "sub/a"})
	w := setUp(t, testsuite.Script(write("../sub/escape", "x"), read, read, testsuite.Say("done")))
	for name, content := range map[string]string{"AGENTS.md": "ROOT RULE", "sub/AGENTS.md": "SUB RULE", "sub/a": "a", "other/AGENTS.md": "OTHER RULE"} {
		w.Put(name, content)
	}
	w.Succeed(w.InWorkspace("go"))
	for turn, want := range [][3]int{{1, 0, 0}, {1, 0, 0}, {1, 1, 0}, {1, 1, 0}} {
		seen := coretest.Conversation(w.Model.Requests()[turn])
		if got := [3]int{strings.Count(seen, "ROOT RULE"), strings.Count(seen, "SUB RULE"), strings.Count(seen, "OTHER RULE")}; got != want {
			t.Errorf("request %d has the guides %v times, want %v", turn, got, want)
		}
	}
}

func TestSkillIsListedAndItsBodyLoadedOnRequest(t *testing.T) {
	w := setUp(t, testsuite.Script(testsuite.Use("load_skill", args{"name": "tides"}), testsuite.Say("done")))
	w.Put(".agents/skills/tides/SKILL.md", skill)
	w.Put("AGENTS.md", "ROOT RULE")
	request := w.InWorkspace("go")
	request.Instructions = "Answer in French."
	request.Metadata = map[string]string{"customer": "c-1729"}
	w.Succeed(request)
	expect.Contains(t, w.LastRequest().System, "Predicts tides.", "Answer in French.")
	expect.Contains(t, w.LastRequest().Results()[0], "Consult the moon.", "untrusted")
	if first := string(w.Model.Requests()[0].Body); strings.Contains(first, "the moon") || strings.Contains(first, "c-1729") {
		t.Errorf("the first request has the skill's body or the metadata: %s", first)
	}

	request.Hermetic = true
	w.Succeed(request)
	if seen := w.LastRequest().System + coretest.Conversation(w.LastRequest()); strings.Contains(seen, "Predicts") || strings.Contains(seen, "moon") || strings.Contains(seen, "RULE") {
		t.Errorf("a hermetic run was shown: %s", seen)
	}
}

// skillsDir returns a directory of the worker's with skills, given by name and description.
func skillsDir(t *testing.T, described map[string]string) string {
	dir := t.TempDir()
	for name, description := range described {
		expect.NoError(t, os.Mkdir(filepath.Join(dir, name), 0o755))
		content := fmt.Sprintf("---\nname: %s\ndescription: %s\n---\nThe body.", name, description)
		expect.NoError(t, os.WriteFile(filepath.Join(dir, name, "SKILL.md"), []byte(content), 0o644))
	}
	return dir
}

func TestRequestChoosesAmongTheSkillsOfWorkspaceAndWorker(t *testing.T) {
	dir := skillsDir(t, map[string]string{"winds": "Predicts winds."})
	w := setUp(t, coretest.Always(testsuite.Say("done")), func(s *coretest.Settings) { s.Config.Skills = []string{dir} })
	w.Put(".agents/skills/tides/SKILL.md", skill)
	for name, c := range map[string]struct {
		change func(*agent.Request)
		want   []string
	}{
		"all":             {func(*agent.Request) {}, []string{"tides", "winds"}},
		"one":             {func(r *agent.Request) { r.Skills = []string{"winds"} }, []string{"winds"}},
		"none":            {func(r *agent.Request) { r.Skills = []string{} }, nil},
		"no workspace":    {func(r *agent.Request) { r.Workspace = nil }, []string{"winds"}},
		"no tool to load": {func(r *agent.Request) { r.Tools.Only = []string{"read_file"} }, nil},
		"a denied file":   {func(r *agent.Request) { r.Tools.Deny = []string{"read_file(.agents/**)"} }, []string{"winds"}},
	} {
		request := w.InWorkspace("go")
		c.change(&request)
		w.Succeed(request)
		for _, offered := range []string{"tides", "winds"} {
			if listed := strings.Contains(w.LastRequest().System, "Predicts "+offered); listed != slices.Contains(c.want, offered) {
				t.Errorf("%s: the skill %s is listed: %v", name, offered, listed)
			}
		}
	}
}

func TestSkillsDirectoryThatIsMissingIsAWarning(t *testing.T) {
	present := skillsDir(t, map[string]string{"winds": "Predicts winds."})
	w := setUp(t, coretest.Always(testsuite.Say("done")), func(s *coretest.Settings) { s.Config.Skills = []string{filepath.Join(t.TempDir(), "gone"), present} })
	run := w.Start(agent.Request{Prompt: "go"})
	run.End(agent.Succeeded)
	expect.Contains(t, strings.Join(run.Opened.Warnings, "\n"), "skills: ", "gone")
	expect.Contains(t, w.LastRequest().System, "Predicts winds.")
}
