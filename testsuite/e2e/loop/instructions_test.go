package loop

import (
	"strings"
	"testing"

	"github.com/reckon/reckon/testsuite"
)

const skill = "---\nname: tides\ndescription: Predicts tides.\n---\nConsult the moon."

func TestGuidesArriveOnceAndWhenTheirDirectoryIsTouched(t *testing.T) {
	read := testsuite.Use("read_file", args{"path": "sub/a"})
	w := setUp(t, testsuite.Script(write("../sub/escape", "x"), read, read, testsuite.Say("done")))
	for name, content := range map[string]string{"AGENTS.md": "ROOT RULE", "sub/AGENTS.md": "SUB RULE", "sub/a": "a", "other/AGENTS.md": "OTHER RULE"} {
		w.put(name, content)
	}
	w.succeed(w.inWorkspace("go"))
	for turn, want := range [][3]int{{1, 0, 0}, {1, 0, 0}, {1, 1, 0}, {1, 1, 0}} {
		seen := conversation(w.Model.Requests()[turn])
		if got := [3]int{strings.Count(seen, "ROOT RULE"), strings.Count(seen, "SUB RULE"), strings.Count(seen, "OTHER RULE")}; got != want {
			t.Errorf("request %d has the guides %v times, want %v", turn, got, want)
		}
	}
}

func TestSkillIsListedAndItsBodyLoadedOnRequest(t *testing.T) {
	w := setUp(t, testsuite.Script(testsuite.Use("load_skill", args{"name": "tides"}), testsuite.Say("done")))
	w.put(".agents/skills/tides/SKILL.md", skill)
	w.put("AGENTS.md", "ROOT RULE")
	request := w.inWorkspace("go")
	request.Instructions, request.Metadata = "Answer in French.", map[string]string{"customer": "c-1729"}
	w.succeed(request)
	wantText(t, w.last().System, "Predicts tides.", "Answer in French.")
	wantText(t, w.last().Results()[0], "Consult the moon.", "untrusted")
	if first := string(w.Model.Requests()[0].Body); strings.Contains(first, "the moon") || strings.Contains(first, "c-1729") {
		t.Errorf("the first request has the skill's body or the metadata: %s", first)
	}

	request.Hermetic = true
	w.succeed(request)
	if seen := w.last().System + conversation(w.last()); strings.Contains(seen, "Predicts") || strings.Contains(seen, "moon") || strings.Contains(seen, "RULE") {
		t.Errorf("a hermetic run was shown: %s", seen)
	}
}
