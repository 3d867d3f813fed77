package site_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/core/dispatch/calltest"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/workspace/job"
	"github.com/reckon/reckon/testsuite"
)

func TestSearchFollowsTheUsersIgnoreRulesOnlyOnTheirOwnWorker(t *testing.T) {
	own := t.TempDir()
	calltest.Check(t, os.WriteFile(filepath.Join(own, "rules"), []byte("b.txt\n"), 0o600))
	calltest.Check(t, os.WriteFile(filepath.Join(own, "config"), []byte("[core]\nexcludesFile = "+own+"/rules\n"), 0o600))
	t.Setenv("GIT_CONFIG_GLOBAL", filepath.Join(own, "config"))
	for personal, want := range map[bool]string{true: "names them: a.txt, b.txt.]", false: "names them: a.txt.]"} {
		options := engine.Options{Config: config.Config{Commands: job.Config{Personal: personal}}}
		w := calltest.Scripted(t, options, testsuite.Use("glob", calltest.Args{"pattern": "*.txt"}))
		w.Put(".git/HEAD", "ref: refs/heads/main\n")
		w.Put(".gitignore", "/pkg/a.txt\n")
		w.Put("pkg/a.txt", "")
		w.Put("pkg/b.txt", "")
		w.Run(at(w.Workspace+"/pkg"), agent.Succeeded)
		calltest.Told(t, w, want)
	}
}
