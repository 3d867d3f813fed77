package policy_test

import (
	"testing"

	"github.com/reckon/reckon/policy"
)

func judgeReading(command string) policy.Judgement {
	call := shellCall(command)
	call.Listing = policy.Listing{
		Withheld: []string{"conf/prod.yaml", "vault", ".token", "docs/link"},
		Readable: map[string]bool{"a.txt": true, "src/a.go": true},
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
