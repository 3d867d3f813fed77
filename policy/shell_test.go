package policy_test

import (
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/reckon/reckon/policy"
)

func shellCall(command string) policy.Call {
	arguments, _ := json.Marshal(map[string]string{"command": command})
	return policy.Call{Tool: "run_command", Arguments: arguments}
}

func judgeCommand(a policy.Authority, command string) policy.Judgement {
	a.Tools = []string{"run_command"}
	return policy.Authorize(a, shellCall(command))
}

// commandLines reads one command a line, with ⏎ for a line break.
func commandLines(table string) (commands []string) {
	for line := range strings.Lines(strings.TrimSpace(table)) {
		commands = append(commands, strings.ReplaceAll(strings.TrimSpace(line), "⏎", "\n"))
	}
	return commands
}

var readingCommands = commandLines(`
	ls
	ls -la *.txt
	/bin/cat a.txt
	cat a.txt | head -n 1 | wc -c
	cat < a.txt
	cat "a.txt" 'b.txt' 2>/dev/null
	cat a.txt 2>&1
	cat <<EOF⏎hello $HOME⏎EOF
	echo "$(pwd) ${HOME}"
	echo 'rm -rf x > y'
	grep -rn "a; rm b" .
	(cd sub && ls) || true
	{ ls; pwd; }
	ls # > c.txt
	if [ -f a.txt ]; then cat a.txt; else echo no; fi
	test -d sub
	LC_ALL=C sort -k2,2 -nr a.txt
	sort a.txt | uniq -c
	uniq a.txt
	sed -n '1,20p' a.txt
	sed -n '/^one/,$p' a.txt
	find . -name '*.txt' -type f -mtime -1
	printf '%s\n' one
	date -u +%F
	command -v ls
	diff a.txt b.txt
	tr a b < a.txt | cut -c1
	rg -n --glob '*.go' main
	git status --short
	git --no-pager log --oneline -5
	git diff --stat HEAD~1 -- a.txt
	git show HEAD@{1}:a.txt
	git branch -a
	git config --get user.name`)

// These are only ever judged, never run.
var doubtfulCommands = append(commandLines(`
	rm a
	touch a
	mv a b
	cp a b
	mkdir d
	tee a
	dd of=a
	truncate -s0 a
	ln -s a b
	chmod +x a
	echo x > a
	echo x >> a
	echo x >| a
	echo x &> a
	echo x >& a
	echo x 2> a
	> a
	cat <> a
	cat a > /dev/null/../../a
	echo x > $OUT
	cat {fd}< a
	cat < /dev/tcp/localhost/1
	{ ls; } > a
	(ls) > a
	cat <<EOF > a⏎x⏎EOF
	cat <<EOF⏎$(rm a)⏎EOF
	ls; rm a
	ls && rm a
	ls || rm a
	ls | tee a
	ls⏎rm a
	ls # \⏎rm a
	ls &
	ls &>/dev/null rm a
	echo $(rm a)
	echo "$(rm a)"
	echo "${x:-$(rm a)}"
	echo ${x:=1}
	echo ${x@P}
	echo ${a[x]}
	echo $((x))
	echo $[x]
	echo $'\'; rm a; #'
	cat <(rm a)
	ls >(rm a)
	if ls; then rm a; fi
	for PATH in .; do ls; done
	while true; do ls; done
	ls() { rm a; }; ls
	[[ x -eq 1 ]]
	test -v 'a[$(rm a)]'
	printf -v PATH .
	printf '%n' PATH
	export PATH=.
	PATH=.; ls
	PATH=. ls
	LD_PRELOAD=./x.so ls
	LANG=$(rm a) ls
	GIT_EXTERNAL_DIFF=./x git diff
	PAGER=./x git log
	env rm a
	env PATH=. ls
	command rm a
	exec rm a
	time rm a
	timeout 1 rm a
	xargs rm
	eval ls
	source a
	. a
	sh -c 'rm a'
	./ls
	bin/cat a
	$CMD a
	l? a
	r\m a
	'r'm a
	find . -delete
	find . -exec rm {} +
	find . -fprint a
	find . -fls a
	find . "-del"ete
	find . -{delete,print}
	find *
	find . $X
	sed -i s/a/b/ a
	sed -n 'w b' a
	sed -n '1p;w b' a
	sed -n 1p -i a
	sed -n '1e rm a' a
	awk 'BEGIN{system("rm a")}'
	sort -o a a
	sort -ro a a
	sort --out=a a
	sort --compress-program=./x a
	sort *
	uniq a b
	uniq - b
	uniq -- -c b
	rg --pre ./x a
	tree -o a
	file -C
	date -s now
	date 01010101
	xxd a b
	git commit -m x
	git checkout .
	git stash
	git branch new
	git branch -D old
	git tag v1
	git remote add a b
	git reflog expire
	git config a.b c
	git -c core.pager=./x log
	git diff --output=a
	git log --outp=a
	git diff --ext-diff
	git grep -O./x a
	git fetch
	go test ./...
	npm install
	python3 -c 'print(1)'
	make
	cat 'unclosed`), "echo `rm a`", "ls\rrm a", "", "echo "+strings.Repeat("x", 10_000))

func TestPlanModeRefusesEveryCommandInDoubtUnlessTheKernelHoldsIt(t *testing.T) {
	for _, command := range doubtfulCommands {
		a := policy.Authority{Plan: true, Granted: []string{"*"}, Rules: policy.Rules{Allow: []string{"run_command"}}}
		if got := judgeScript(a, command); got.Permit != policy.Deny {
			t.Errorf("%.60q: %+v", command, got)
		}
		a.Unrestricted = true
		if got := judgeCommand(a, command); got.Permit != policy.Deny {
			t.Errorf("%.60q: %+v", command, got)
		}
	}
	for _, command := range []string{"go list ./...", "for f in *.go; do wc -l $f; done", "awk '{print $1}' a | sort > $TMPDIR/b", "python3 -c 'print(1)'"} {
		if got := judgeCommand(policy.Authority{Plan: true}, command); got.Permit != policy.Allow {
			t.Errorf("%q: %+v", command, got)
		}
	}
}

// judgeScript judges a command of the request's own, such as a check.
func judgeScript(a policy.Authority, command string) policy.Judgement {
	call := shellCall(command)
	call.Scripted = true
	a.Tools = []string{call.Tool}
	return policy.Authorize(a, call)
}

func TestCwdAndEnvAreJudgedAsTheShellThatTheyStandFor(t *testing.T) {
	a := policy.Authority{Tools: []string{"run_command"}, Unconfined: "no Landlock"}
	a.Rules.Allow = []string{"run_command(git status *)"}
	a.Rules.Deny = []string{"read_file(keys/**)"}
	for arguments, want := range map[string]policy.Permit{
		`{"command": "git status", "cwd": "."}`:                    policy.Allow,
		`{"command": "git status", "env": {"BASH_ENV": "./evil"}}`: policy.Ask,
		`{"command": "git status", "env": {"A=1; rm": ""}}`:        policy.Deny,
		`{"command": "cat a", "cwd": "keys"}`:                      policy.Deny,
	} {
		call := policy.Call{Tool: "run_command", Arguments: []byte(arguments), Listing: policy.Listing{Withheld: []string{"keys/a"}}}
		if got := policy.Authorize(a, call); got.Permit != want {
			t.Errorf("%s: %+v, want %s", arguments, got, want)
		}
	}
}

func TestCommandsThatPlanModeAllowsChangeNoFile(t *testing.T) {
	dir := t.TempDir()
	run := func(command string) error {
		cmd := exec.CommandContext(t.Context(), "sh", "-c", command)
		cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir}
		return cmd.Run()
	}
	snapshot := func() map[string]string {
		files := map[string]string{}
		_ = filepath.WalkDir(dir, func(name string, _ fs.DirEntry, _ error) error {
			content, _ := os.ReadFile(name)
			files[name] = string(content)
			return nil
		})
		return files
	}
	if err := run("mkdir sub && echo one > a.txt && echo two > b.txt && git init -q"); err != nil {
		t.Fatal(err)
	}
	before := snapshot()
	for _, command := range readingCommands {
		if got := judgeScript(policy.Authority{Plan: true}, command); got.Permit != policy.Allow {
			t.Errorf("%q: %+v", command, got)
			continue
		}
		_ = run(command) // some fail, as diff does
	}
	if diff := cmp.Diff(before, snapshot()); diff != "" {
		t.Error(diff)
	}
}

func TestDenyRuleFindsItsCommandWhereverItStands(t *testing.T) {
	a := policy.Authority{Rules: policy.Rules{Allow: []string{"*"}, Deny: []string{"run_command(git push*)"}}, Granted: []string{"*"}}
	for want, table := range map[policy.Permit]string{
		policy.Deny: `
			git push
			git   "push" origin
			g\it pu'sh'
			/usr/bin/git push
			A=1 git push
			git -C repo -c a=b push
			ls && git push | cat
			echo "$(git push)"
			cat <(git push)
			cat <<EOF⏎$(git push)⏎EOF
			f() { git push; }
			for i in 1; do git push; done
			time git push
			env -u X A=1 nice -n 5 timeout -s KILL 9 git push
			ls | xargs -n 1 git push
			find . -exec git push \;
			bash -euo pipefail -c 'ls; git push'
			sh -c "git push $REMOTE"
			sh <<EOF⏎git push⏎EOF
			bash <<< 'git push'
			eval git push
			trap 'git push' EXIT`,
		policy.Ask: `
			git $VERB
			$GIT push
			$(which git) push
			eval "$X"
			cat script | sh
			echo push | xargs git`,
		policy.Allow: `
			git status
			git commit -m "$MESSAGE"
			echo git push
			grep "git push" $FILE
			cat <<EOF⏎git push⏎EOF
			sh build.sh`,
	} {
		for _, command := range commandLines(table) {
			if got := judgeCommand(a, command); got.Permit != want {
				t.Errorf("%q: got %+v, want %s", command, got, want)
			}
		}
	}
}

func TestBuiltInRules(t *testing.T) {
	for want, table := range map[policy.Permit]string{
		policy.Deny: `
			sudo ls
			echo $(/usr/bin/sudo id)
			env sudo ls
			rm -rf /
			rm -fr /*
			rm --recursive ~/
			rm -r "$HOME"
			chmod -R 777 /etc
			find / -delete
			mkfs.ext4 /dev/sda1
			dd if=x of=/dev/nvme0n1
			echo x > /dev/sda
			kill -9 -1
			reboot
			:(){ :|:& };:
			echo ok⏎if`,
		policy.Ask: `
			cat .env
			cat .env*
			cat < config/.env.production
			cat "$HOME/.ssh/id_rsa"
			grep KEY .env
			cp ~/.aws/credentials x
			git show HEAD:.env
			node --env-file=.env app.js`,
		policy.Allow: `
			rm -rf build /tmp/x ./*
			echo sudo
			grep -rn sudo /etc
			command -v sudo
			dd if=/dev/zero of=x count=1
			kill -1 42
			cp .env.example .env
			echo .env >> .gitignore
			grep -rn process.env src
			cat x.json | jq .key
			git commit -m "Ignore .env"
			"$PYTHON" -m pytest
			python3 - <<'EOF'⏎print("it's (")⏎EOF
			x=1; [[ $x == 1 ]] && echo $((x+1))`,
	} {
		for _, command := range commandLines(table) {
			if got := judgeCommand(policy.Authority{}, command); got.Permit != want {
				t.Errorf("%q: got %+v, want %s", command, got, want)
			}
		}
	}
}

func TestAllowRuleCoversOnlyWhatItNames(t *testing.T) {
	a := policy.Authority{Unconfined: "no Landlock", Rules: policy.Rules{Allow: []string{"run_command(go test:*)", "run_command(tail *)"}}}
	for want, table := range map[policy.Permit]string{
		policy.Allow: "go test\ngo test ./... 2>&1 | tail -5",
		policy.Ask: `
			go testify
			go test; rm a
			go test $(rm a)
			go test > a
			./go test
			GOFLAGS=-exec=x go test
			PATH=.; go test
			export PATH=.; go test
			for PATH in .; do go test; done`,
	} {
		for _, command := range commandLines(table) {
			if got := judgeCommand(a, command); got.Permit != want {
				t.Errorf("%q: got %+v, want %s", command, got, want)
			}
		}
	}
}

func TestOversizedAndDeeplyNestedCommandsAreRefused(t *testing.T) {
	for _, command := range []string{
		strings.Repeat("x", 300<<10),
		strings.Repeat("eval ", 5000) + "ls",
		strings.Repeat("a|", 10_000) + "a",
		strings.Repeat("$(", 80_000) + "a" + strings.Repeat(")", 80_000),
		"echo $((" + strings.Repeat("(", 250_000),
	} {
		if got := judgeCommand(policy.Authority{}, command); got.Permit != policy.Deny {
			t.Errorf("%.20q: %.80v", command, got)
		}
	}
}

func TestOfferedPatternLiftsItsOwnAskAndNoOtherProgram(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		piece := rapid.SampledFrom(append(readingCommands[:len(readingCommands):len(readingCommands)], doubtfulCommands...))
		joint := rapid.SampledFrom([]string{"; ", " && ", " | ", "\n", " "}).Draw(t, "joint")
		command := strings.Join(rapid.SliceOfN(piece, 1, 3).Draw(t, "pieces"), joint)
		a := policy.Authority{Unconfined: "no Landlock"}
		asked := judgeCommand(a, command)
		if asked.Permit == policy.Deny || strings.TrimSpace(command) == "" {
			return
		}
		a.Granted = []string{asked.Pattern}
		if got := judgeCommand(a, command); asked.Permit != policy.Ask || got.Permit != policy.Allow {
			t.Fatalf("%q: %+v, and once granted %+v", command, asked, got)
		}
		if got := judgeCommand(a, command+"\n\ndeploy"); got.Permit == policy.Allow {
			t.Fatalf("%q also allows deploy", asked.Pattern)
		}
	})
}
