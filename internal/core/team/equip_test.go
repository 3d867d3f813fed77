package team_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/models/llm"
)

func TestChildHasWhatSetupInstalledAndCannotChangeItsParents(t *testing.T) {
	t.Parallel()
	s := newStage(t, cast{
		"lead": {delegateAndMerge[0], use("run_command", command(`echo "parent has $($HOME/tool)"`)), delegateAndMerge[1]},
		"a":    {use("run_command", command(`echo "child has $($HOME/tool)"; echo changed > $HOME/link; echo "then $($HOME/tool)"`))},
	})
	r := s.lead()
	r.Workspace.Setup = []string{`cd; echo installed > lib; ln -s $HOME/lib link; printf '#!/bin/sh\ncat %s/lib\n' $HOME > tool; chmod 555 tool`}
	s.Run(r, agent.Succeeded)
	s.heard("a", "child has installed", "then changed")
	s.heard("lead", "parent has installed")
	homes, err := os.ReadDir(s.Engine.Config.Dir(config.Homes))
	s.Check(err)
	expect.Equal(t, "homes after the merge", len(homes), 1)
}

func TestHomeOfAChildWithNothingToMergeGoesWhenItEnds(t *testing.T) {
	t.Parallel()
	s := newStage(t, cast{"lead": {use("run_command", command("touch $HOME/tool")), delegateAndMerge[0]}, "a": {use("run_command", command("ls $HOME"))}})
	s.Run(s.lead(), agent.Succeeded)
	s.heard("a", "tool")
	homes, err := os.ReadDir(s.Engine.Config.Dir(config.Homes))
	s.Check(err)
	expect.Equal(t, "homes", len(homes), 1)
}

func TestChildThatMayBeRetriedKeepsItsHome(t *testing.T) {
	t.Parallel()
	team := cast{
		"lead": {use("run_command", command("touch $HOME/tool")), delegateAndMerge[0]},
		"a":    {{Status: 429, RetryAfter: 10 * time.Minute}},
	}
	s := stageWith(t, team.respond, config.Config{Models: map[string]llm.Profile{"default": {RetryFor: new(agent.Duration(time.Second))}}})
	r := s.Start(s.lead())
	r.End(agent.Succeeded)
	expect.Equal(t, "retryable", r.Children()[0].Result.Retryable, true)
	tools, err := filepath.Glob(s.Engine.Config.Dir(config.Homes, "*", "tool"))
	s.Check(err)
	expect.Equal(t, "homes with the tool", len(tools), 2)
}

func TestLinkInAHomeBringsTheChildNothingFromOutside(t *testing.T) {
	t.Parallel()
	outside := t.TempDir()
	s := newStage(t, cast{
		"lead": {use("run_command", command("ln -s "+outside+" $HOME/out")), delegateAndMerge[0]},
		"a":    {use("write_file", file("a", "1"))},
	})
	s.Check(os.WriteFile(filepath.Join(outside, "file"), nil, 0o600))
	s.Run(s.lead(), agent.Succeeded)
	links, err := filepath.Glob(s.Engine.Config.Dir(config.Homes, "*", "out"))
	s.Check(err)
	expect.Equal(t, "homes", len(links), 2)
	for _, link := range links {
		_, err := os.Readlink(link)
		s.Check(err)
	}
}

func TestChildThatCannotBeGivenAHugeHomeIsToldSo(t *testing.T) {
	t.Parallel()
	s := newStage(t, cast{"lead": {use("run_command", command("touch $HOME/huge")), question, delegateAndMerge[0]}})
	r := s.Start(s.lead())
	s.answer(r)
	huge, err := filepath.Glob(s.Engine.Config.Dir(config.Homes, "*", "huge"))
	s.Check(err)
	s.Check(os.Truncate(huge[0], 3<<30))
	warnings, err := json.Marshal(r.End(agent.Succeeded).Warnings)
	s.Check(err)
	expect.Contains(t, string(warnings), "children lack what is installed")
	s.heard("a\n\n[Your $HOME starts empty: your parent's is too large to copy.]")
}

func TestRoleThatListsItsToolsKeepsSkillsAndArtifacts(t *testing.T) {
	t.Parallel()
	reads := []reply{use("load_skill", args{"name": "notes"}).And("read_artifact", args{"id": "none"})}
	s := newStage(t, cast{"lead": {use("delegate", assign("listed", "a")).And("delegate", assign("unskilled", "b"))}, "a": reads, "b": reads})
	s.Put(".agents/skills/notes/SKILL.md", "---\nname: notes\ndescription: Takes notes.\n---\nWrite it down.")
	only := []string{"read_file"}
	s.Run(s.lead(agent.Role{Name: "listed", Tools: only}, agent.Role{Name: "unskilled", Tools: only, InheritSkills: new(false)}), agent.Succeeded)
	s.heard("a", "Write it down.", "an id is not a file's path")
	s.heard("b", `no tool "load_skill"`, "an id is not a file's path")
}

func TestChildKeepsToItsRolesSchemaAndItsParents(t *testing.T) {
	t.Parallel()
	both := use("submit_result", args{"a": 1, "b": 2})
	s := newStage(t, cast{
		"lead": {use("delegate", args{"role": "worker", "task": "a", "use_output_schema": true}), both},
		"a":    {use("submit_result", args{"b": 0}), use("submit_result", args{"a": 0}), both},
	})
	r := s.lead(agent.Role{Name: "worker", OutputSchema: json.RawMessage(`{"type": "object", "required": ["a"]}`)})
	r.OutputSchema = json.RawMessage(`{"type": "object", "required": ["b"]}`)
	s.Run(r, agent.Succeeded)
	s.heard("a", "your role's schema")
	s.heard("lead", `{"a":1,"b":2}`)
}

func TestChildIsMergedOnlyOnceItsRolesChecksPassInItsCopy(t *testing.T) {
	t.Parallel()
	claim := say("It is proven.")
	s := newStage(t, cast{
		"lead": {
			delegateAndMerge[0], delegateAndMerge[1], question,
			use("delegate", args{"role": "worker", "task": "mend", "continuation_of": "$0"}), use("child_merge", child(1)),
		},
		"a": {use("write_file", file("draft", "1")), claim, claim, claim, claim, use("write_file", file("proof", "2"))},
	})
	r := s.Start(s.lead(agent.Role{Name: "worker", Checks: []agent.Check{{Name: "proven", Command: "test -f proof"}}}))
	s.answer(r)
	s.heard("lead", "checks_failed", "cannot be merged until", "has not passed its role's checks")
	s.hasFiles(nil)

	expect.Equal(t, "unmerged", r.End(agent.Succeeded).Unmerged, nil)
	s.hasFiles(map[string]string{"draft": "1", "proof": "2"})
}

func TestChecksOfARoleThatCannotWriteAreRefused(t *testing.T) {
	t.Parallel()
	s := newStage(t, cast{})
	result := s.Run(s.lead(agent.Role{Name: "reader", ConcurrentSafe: true, Checks: []agent.Check{{Name: "c", Command: "true"}}}), agent.Failed)
	expect.Contains(t, result.Error.Error(), "has checks")
}
