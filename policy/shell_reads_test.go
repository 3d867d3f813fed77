package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/reckon/reckon/policy"
)

func judgeReading(command string) policy.Judgement {
	call := shellCall(command)
	if policy.NeedsListing(call) {
		call.Listing = policy.Listing{
			Withheld: []string{"conf/prod.yaml", "vault", ".token", "docs/link"},
			Readable: map[string]bool{"a.txt": true, "src/a.go": true},
		}
	}
	rules := policy.Rules{Allow: []string{"run_command"}, Deny: []string{"read_file(conf/prod.yaml)", "Read(vault/)", "*(.token)"}}
	return policy.Authorize(policy.Authority{Tools: []string{"run_command"}, Rules: rules}, call)
}

func TestCommandThatCouldShowADeniedFileIsRefused(t *testing.T) {
	for _, command := range commandLines(`
		cat vault/key
		head -n 3 ./src/../CONF/prod.yaml
		cat /srv/app/conf/prod.yaml
		cat ../app/conf/prod.yaml
		cat docs/link
		cat v*/key
		cat */*.yaml
		cat .t*
		cat {a.txt,.token}
		cat $(echo .token)
		cat $HOME/../../app/conf/prod.yaml
		tr a b < .token
		cd conf && cat prod.yaml
		cd v* && cat key
		cd "$DIR" && cat key
		sh -c 'make; sed -n 1p .token'
		grep -r key
		grep -rn key .
		grep --recursive key conf
		grep -d recurse key
		grep -r -A 3 key
		grep -R key docs
		grep -e key .token
		grep -f.token a.txt
		grep -- -key .token
		rg key
		diff conf src
		diff --from-file=.token a.txt
		jq -n -f .token
		jq -n 'import "conf/prod" as $p; $p'
		find . -type f | xargs cat
		find . -exec cat {} +
		cp .token copy
		dd if=.token
		git show
		git show HEAD:.token
		git show 1234abcd -- a.txt
		git diff
		git diff --stat -p
		git diff HEAD~1 -- conf
		git diff -- '*.yaml'
		git diff -- deleted.txt
		git -C conf diff -- a.txt
		git log -p
		git log -Skey
		git log -p --full-diff -- a.txt
		git log -L1,9:.token -- a.txt
		git diff HEAD:.token -- a.txt
		git diff 1234abcd -- a.txt
		git diff --no-index .token -- a.txt
		git blame --contents .token -- a.txt
		wc --files0-from=.token
		git grep key
		git blame .token
		git cat-file -p 1234abcd
		git status -v
		git show --stat -p
		git show --format=%H
		git show --grep --stat
		git show -s HEAD:.token
		git show --stat 1234abcd
		git show --stat v1-g1234abcd
		git log $(echo -p)
		git log $(git merge-base a b)-p
		git log -p $(git merge-base HEAD main)..HEAD
		git() { echo -p; }; command git log $(git merge-base HEAD main)
		git diff HEAD
		git diff a.txt --
		cp -r a.txt c*
		git diff conf a.txt
		git diff '*.yaml' a.txt
		git diff --src-prefix a.txt
		git diff -- src/
		git blame .token a.txt
		head -n $N a.txt
		head -n "$@" a.txt
		head -- -n "$N"
		grep -e -A "$FILE"
		grep -A 3 key .token
		grep -r --color key
		rg --color never key
		grep {key,.token}
		cat {x,conf}/{y,prod}.yaml
		cp v*/key x; cat x
		cd vault && cp a ../x
		cp -r conf c2
		cp -at out conf
		cd conf && cp -r . ../c2
		cp -r ../app /tmp/copy
		mv conf c2
		ln -s conf c2
		dd if=$FILE
		rsync -a ./ out
		rsync --files-from=list src out
		zip -r out.zip conf
		tar cf - . | tar xOf -
		tar --directory=conf -cf - prod.yaml
		tar cf - -T list
		env -C vault cat a
		cd src && grep -r key ..
		cd conf && grep -r key
		env --chdir=conf cat prod.yaml
		env -Cconf git diff -- a.txt
		git stash show -p`) {
		if got := judgeReading(command); got.Permit != policy.Deny {
			t.Errorf("%q gets %+v", command, got)
		}
	}
}

func TestCommandThatStaysClearOfDeniedFilesRuns(t *testing.T) {
	for _, command := range commandLines(`
		cat a.txt conf/dev.yaml
		cat *.txt *token
		cat src/*.go | head -n 5
		tail "$TMPDIR/build.log"
		cd src && cat a.go
		cd "$DIR" && make
		ls -R . vault
		grep vault a.txt
		grep -rn "key$" src
		grep -r -A 3 key src
		rg key src
		go test ./... 2>&1 | grep FAIL
		make vault
		cp a.txt vault/new
		git status --short
		git log --oneline -5 --stat
		git diff --stat
		git diff HEAD~1 -- a.txt src/a.go
		git diff 1234abcd~0 -- a.txt
		wc -l $(git ls-files)
		git log -p -- a.txt
		git show HEAD:src/a.go
		git add -A && git commit -m update
		git show --stat
		git show -s --format=%H
		git show --name-only --oneline HEAD~2
		git log -S key --oneline -- a.txt
		git log $(git merge-base HEAD main)..HEAD --oneline
		git blame a.txt
		git blame -L 1,9 a.txt
		git diff a.txt
		git diff --cached HEAD~1 a.txt src/a.go
		head -n "$N" a.txt
		grep -A 3 vault a.txt
		grep -n -B 1 -A 3 vault a.txt
		grep -rn --color key src
		cat src/{a,b}.go
		cp -r src "$OUT"
		cp src/*.go .
		mv src/a.go .
		mv /tmp/download a.txt
		cd src && mv a.go b.go
		rsync -a src/ .
		tar czf /tmp/src.tgz src
		tar xzf /tmp/src.tgz -C .
		zip -r /tmp/src.zip src
		dd if=a.txt of=$OUT
		env -C src cat a.go
		cd src && grep -r key pkg
		git stash -u`) {
		if got := judgeReading(command); got.Permit != policy.Allow {
			t.Errorf("%q gets %+v", command, got)
		}
	}
}

func TestCommandThatNamesAFileAsksIfReadingItWould(t *testing.T) {
	authority := policy.Authority{Rules: policy.Rules{Ask: []string{"read_file(vault/)"}}}
	asked := judgeCommand(authority, "cat vault/key")
	if asked.Permit != policy.Ask {
		t.Fatalf("got %+v", asked)
	}
	authority.Granted = []string{asked.Pattern}
	if got := judgeCommand(authority, "cat vault/key"); got.Permit != policy.Allow {
		t.Errorf("after the grant %s: %+v", asked.Pattern, got)
	}
}

func TestPlanModeRefusesGitWhereCommandsCanWrite(t *testing.T) {
	authority := policy.Authority{Plan: true, Unrestricted: true, Granted: []string{"*"}}
	for command, want := range map[string]policy.Permit{"git status": policy.Deny, "echo $(/usr/bin/git diff)": policy.Deny, "ls": policy.Allow} {
		if got := judgeCommand(authority, command); got.Permit != want {
			t.Errorf("%q gets %+v", command, got)
		}
	}
}

func TestScriptThatEntersManyDirectoriesMayReadAnywhere(t *testing.T) {
	var different strings.Builder
	for i := range 65 {
		fmt.Fprintf(&different, "cd d%d; ", i)
	}
	if got := judgeReading(different.String() + "cat x"); got.Permit != policy.Deny {
		t.Errorf("65 directories get %+v", got)
	}
	if got := judgeReading(strings.Repeat("cd src; cd ..; ", 65) + "cat x"); got.Permit != policy.Allow {
		t.Errorf("two directories get %+v", got)
	}
}

func TestDirectoryChangesAreNotPaidForByEachCommand(t *testing.T) {
	cost := func(commands int) float64 {
		script := "cd" + strings.Repeat(" a", 5000) + strings.Repeat("; cat x", commands)
		return testing.AllocsPerRun(1, func() { judgeReading(script) })
	}
	one := cost(1)
	many := cost(40)
	if many > 1.5*one {
		t.Errorf("one command takes %.0f allocations, and 40 take %.0f", one, many)
	}
}

func TestScreenDoesNotCompileItsGlobsForEachFile(t *testing.T) {
	rule := "read_file(vault/" + strings.Repeat("[a-z]", 200) + ")"
	screen := policy.NewScreen(policy.Rules{Deny: []string{rule}}, "read_file", nil)
	if got := testing.AllocsPerRun(5, func() { screen.Hides("src/a.go") }); got > 20 {
		t.Errorf("one file takes %.0f allocations", got)
	}
}

func TestCommandThatReadsNoFileNeedsNoListing(t *testing.T) {
	for _, command := range []string{"go test ./...", "go vet 2>&1 | grep x | tail -n 5", "cd src && make", "git status", "git show --stat", "("} {
		if policy.NeedsListing(shellCall(command)) {
			t.Errorf("%q needs one", command)
		}
	}
}
