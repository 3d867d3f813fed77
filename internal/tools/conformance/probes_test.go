package conformance

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/tools"
)

// proves checks what a prepared call's probe finds.
func (s *session) proves(p prepared, want agent.Proof) tools.Finding {
	s.Helper()
	finding, err := p.tool.Probe(s.Context(), p.call, p.Intent)
	if err != nil || finding.Proof() != want {
		s.Errorf("found %+v, %v; want proof %d", finding, err, want)
	}
	return finding
}

// made prepares a call and makes it.
func (s *session) made(name, arguments string) (prepared, tools.Result) {
	s.Helper()
	p, err := s.prepare(name, arguments)
	s.must(err)
	result, err := p.Do(s.Context())
	s.must(err)
	return p, result
}

var probeCases = map[string]func(*session){
	"LostWriteProvesItself": func(s *session) {
		p, err := s.prepare("write_file", `{"path": "d/f", "content": "new"}`)
		s.must(err)
		s.proves(p, agent.ProofNotApplied)

		var intent struct{ Staging string }
		s.must(json.Unmarshal(p.Intent, &intent))
		staging := "d/" + intent.Staging
		s.sh("mkdir d; printf ne > " + staging)
		if note := s.proves(p, agent.ProofNotApplied).Note; !strings.Contains(note, staging) {
			s.Errorf("the note is %q", note)
		}
		s.sh("rm " + staging)
		// An attempt that was proven not to have happened may be barred, so this is another.
		p, result := s.made("write_file", `{"path": "d/f", "content": "new"}`)
		if found := s.proves(p, agent.ProofApplied).Result; found.Text != result.Text || !slices.Equal(found.Changed, []string{"d/f"}) {
			s.Errorf("recovered %+v, want %+v", found, result)
		}
		s.sh(`echo theirs > d/f`)
		s.proves(p, agent.ProofNone)
	},

	"EditThatNeverBeganIsProvenSoInABusyDirectory": func(s *session) {
		s.sh(`echo old > f`)
		p, err := s.prepare("edit_file", `{"path": "f", "old_string": "old", "new_string": "new"}`)
		s.must(err)
		s.sh(`echo x > other; cat f`)
		s.proves(p, agent.ProofNotApplied)
	},

	"WriteThatWasUndoneDoesNotPassForNeverMade": func(s *session) {
		s.sh(`echo old > f; cp -p f backup`)
		p, _ := s.made("edit_file", `{"path": "f", "old_string": "old", "new_string": "new"}`)
		s.sh(`cp -p backup f`)
		s.proves(p, agent.ProofNone)

		p, _ = s.made("write_file", `{"path": "d/new", "content": "new"}`)
		s.sh(`rm -r d`)
		s.proves(p, agent.ProofNone)
	},

	"TargetsOfWhichOnlySomeAreWrittenProveNothing": func(s *session) {
		s.targets = []string{"first"}
		p, _ := s.made("fill_target", `{"path": "last", "content": "x"}`)
		if changed := s.proves(p, agent.ProofApplied).Result.Changed; !slices.Equal(changed, []string{"first", "last"}) {
			s.Errorf("changed %q", changed)
		}
		s.sh(`rm last`)
		s.proves(p, agent.ProofNone)
	},
}
