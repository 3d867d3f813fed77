package run

import (
	"fmt"
	"strings"

	"github.com/reckon/reckon/internal/durable/effect"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/text"
)

func (s *State) unmergedIDs() []string {
	if s.Run.Lease == "" && !s.mayBeInSandbox() {
		return nil // the run could neither make such work nor merge it
	}
	var ids []string
	for _, child := range s.Tx.SessionChildren(s.Run.Session) {
		if child.Unmerged() {
			ids = append(ids, child.ID)
		}
	}
	return ids
}

// mayBeInSandbox reports whether the run's tree has a sandbox, for which no run takes a lease.
func (s *State) mayBeInSandbox() bool {
	if s.Run.Host != "" {
		return false
	}
	root, _ := s.findRoot() // one that has been deleted has no sandbox either
	_, made := s.Tx.FindSandbox(root.Session)
	return made
}

func (s *State) findRoot() (store.Run, bool) {
	if s.Run.Root == "" {
		return s.Run, true
	}
	return s.Tx.FindRun(s.Run.Root)
}

// UnderWay lists, a line each, the jobs and children that the model must still be able to name when
// the messages with their ids are gone.
func (s *State) UnderWay() string {
	lines := s.jobsUnderWay()
	for _, child := range s.Tx.SessionChildren(s.Session.ID) {
		if child.Result == nil {
			lines = append(lines, "child_id: "+child.ID+" is working")
		}
		if child.Unmerged() {
			lines = append(lines, fmt.Sprintf("child_id: %s has ended (%s), and is not merged", child.ID, child.Result.Outcome))
		}
	}
	return strings.Join(lines, "\n")
}

func (s *State) jobsUnderWay() []string {
	running := s.Tx.RunningJobs(s.Session.ID)
	if len(running) == 0 {
		return nil
	}
	startedBy := map[string]string{}
	for _, e := range s.Tx.RunEffects(s.Run.Key) {
		if !e.Open() {
			startedBy[effect.Result(e).JobStarted] = text.Line(e.Call.Summary, 80)
		}
	}
	var lines []string
	for _, job := range running {
		lines = append(lines, strings.TrimSpace("job_id: "+job.ID+" is running "+startedBy[job.ID]))
	}
	return lines
}
