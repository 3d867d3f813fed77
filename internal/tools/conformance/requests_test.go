//go:build linux

package conformance

import (
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/coretest"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
)

// tree makes 600 files in a repository that has neither an index nor an exclude file.
const tree = `git init -q --template=; mkdir $(seq 30)
	for d in $(seq 30); do echo '*.o' > $d/.gitignore; for f in $(seq 20); do echo "$d-$f" > $d/$f.txt; done; done
	echo 30-20 > "9/it's \\n"; echo 30-20 > 9/built.o; ln 30/20.txt hard; ln -s 30 link; mkdir empty`

func TestSearchInASandboxIsOneRequest(t *testing.T) {
	t.Parallel()
	server := startFake(t, t.TempDir())
	opened := openSandbox(t, providerOf(t, server), time.Hour)
	s := &session{T: t, files: opened, jobs: opened}
	takes := func(requests int, tool, arguments, want string) {
		t.Helper()
		before := server.Requests()
		expect.Contains(t, s.call(tool, arguments).Text, want)
		expect.Equal(t, "the requests of "+tool+" "+arguments, server.Requests()-before, requests)
	}
	for _, script := range []string{tree, "git add 1; mkdir .git/info; echo x >.git/info/exclude"} {
		s.sh(script)
		takes(1, "grep", `{"pattern": "^30-20$", "files_only": true}`, "30/20.txt\n9/it's \\n\nhard\n")
		takes(1, "grep", `{"pattern": "^30-20$", "path": "link", "glob": "*.txt"}`, "30/20.txt:1:30-20")
		takes(1, "grep", `{"pattern": "^30-20$", "path": "hard"}`, "hard:1:30-20")
		takes(1, "glob", `{"pattern": "**/20.txt"}`, "30/20.txt\n")
		takes(1, "glob", `{"pattern": "*", "path": "7"}`, "7/1.txt\n")
	}

	s.sh("echo vendor/ >.gitignore; mkdir -p vendor/a/b vendor/c; echo kept | tee vendor/a/b/x vendor/c/y; git add -f vendor")
	takes(2, "grep", `{"pattern": "kept", "files_only": true}`, "vendor/a/b/x\nvendor/c/y\n")
}

func TestWorkerAddsToASearchOnlyTheOpeningAndTheResolvingOfItsPath(t *testing.T) {
	t.Parallel()
	script := []testsuite.Reply{
		testsuite.Use("grep", map[string]string{"pattern": "^30-20$"}),
		testsuite.Use("glob", map[string]string{"pattern": "*.txt"}),
		testsuite.Use("grep", map[string]string{"pattern": "^30-20$", "path": "30"}),
		testsuite.Say("done"),
	}
	cloud := testsuite.NewE2B(t)
	counts := make(chan int, len(script))
	respond := func(r testsuite.ModelRequest) testsuite.Reply {
		counts <- cloud.Requests()
		return script[r.Turn()]
	}
	s := &stage{Worker: coretest.NewWorker(t, respond, engine.Options{Config: settingsFor(cloud)}), t: t, cloud: cloud}
	s.Run(s.lead(tree), agent.Succeeded)
	s.heard("30/20.txt:1:30-20")
	close(counts)
	var each []int
	before := <-counts
	for count := range counts {
		each = append(each, count-before)
		before = count
	}
	expect.Equal(t, "the requests of each call", each, []int{2, 2, 3})
}
