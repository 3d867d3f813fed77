package job

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"testing"

	"github.com/reckon/reckon/internal/workspace/checkout"
)

// newHome gives the test's user an empty home.
func newHome(t *testing.T) string {
	home := must(filepath.EvalSymlinks(t.TempDir()))
	t.Setenv("HOME", home)
	for _, name := range []string{"XDG_CONFIG_HOME", "XDG_DATA_HOME", "GIT_CONFIG_GLOBAL", "UV_PYTHON_INSTALL_DIR"} {
		t.Setenv(name, "")
		must(0, os.Unsetenv(name))
	}
	return home
}

func inCheckout(place Place, dir string) Place {
	place.Root = dir
	place.Checkout = checkout.Find(dir, func(string) bool { return true })
	return place
}

func TestConfinedGitWorksInEachKindOfCheckout(t *testing.T) {
	place := confinedPlace(t)
	need(t, place, "git")
	home := newHome(t)
	unconfined(t, home, `git init -q lib; git -C lib commit -q --allow-empty -m one
		git init -q repo; cd repo; mkdir pkg; touch top pkg/a; git add .; git commit -qm one; git worktree add -q ../tree
		git -c protocol.file.allow=always submodule -q add ../lib lib; git commit -qm two`)
	for _, dir := range []string{"/tree", "/repo/pkg", "/repo/lib", "/repo"} {
		name := rand.Text()
		passes(t, inCheckout(place, home+dir), `git status --short --ignore-submodules >"$TMPDIR/s" && cat "$TMPDIR/s" && [ ! -s "$TMPDIR/s" ] &&
			touch `+name+` && git add . && git commit -qm `+name+` && git worktree prune && git gc -q`)
		unconfined(t, home+dir, "git log -1 | grep "+name)
	}
	unconfined(t, home+"/tree", "git status")
	denied(t, inCheckout(place, home+"/repo/pkg"), "echo x >../top", "")
	denied(t, inCheckout(place, home+"/tree"), "cat ../repo/top", "")
	if status := run(t, inCheckout(place, home+"/tree").ReadingOnly(), "git log --oneline && ! git tag new"); status.ExitStatus != 0 {
		t.Errorf("in plan mode: %+v", status)
	}
}

func TestConfinedGitHasTheUsersSettingsInTheirOrder(t *testing.T) {
	place := confinedPlace(t)
	need(t, place, "git")
	home := newHome(t)
	write(t, home+"/.config/git/config", "[alias]\nst = status --short\n[user]\nname = overridden\n")
	write(t, home+"/.gitconfig", `[user]
		name = "A \"quoted\" name"
		email = global@example.test
		[core]
		excludesFile = ~/ignored
		[commit]
		gpgSign
		[github]
		token = SECRET
		[url "https://me:SECRET@example.test/"]
		insteadOf = x:
		[imap]
		pass = SECRET
		[http]
		proxy = me:SECRET@proxy.test:8080
		[includeIf "gitdir:~/work/"]
		path = work.inc`)
	write(t, home+"/work.inc", "[user]\nemail = work@example.test\n")
	write(t, home+"/ignored", "*.swp\n")
	unconfined(t, home, "git init -q work/a; git init -q own; git -C own config user.email own@example.test")

	const commit = "touch a.swp; git st; git commit -q --allow-empty -m one; git log -1 --format='%an %ae'; git config --list | grep SECRET"
	if got := run(t, inCheckout(place, home+"/work/a"), "git commit -q --allow-empty -m one; git log --format=%an").Output; got != "reckon\n" {
		t.Errorf("a worker that is not personal commits as %q", got)
	}
	place.Config.Personal = true
	for dir, want := range map[string]string{"/work/a": "work@example.test", "/own": "own@example.test"} {
		if got := run(t, inCheckout(place, home+dir), commit).Output; got != `A "quoted" name `+want+"\n" {
			t.Errorf("in %s: %q", dir, got)
		}
	}
}

func TestConfinedCommandRunsToolchainsUnderTheHome(t *testing.T) {
	place := confinedPlace(t)
	home := newHome(t)
	unconfined(t, home, `script() { mkdir -p "$(dirname "$1")"; printf '#!/bin/sh\n%s\n' "$2" >"$1"; chmod +x "$1"; }
		python=~/.local/share/uv/python/cpython; script $python/bin/python3 "cat $python/lib/os"; mkdir $python/lib; touch $python/lib/os
		mkdir -p .local/bin `+place.Root+`/.venv/bin; ln -s $python/bin/python3 `+place.Root+`/.venv/bin/python
		script tools/lint/bin/lint "cat $HOME/tools/lint/rules"; touch tools/lint/{rules,pyvenv.cfg}; ln -s ~/tools/lint/bin/lint .local/bin/
		script project/deploy.sh true; touch project/secret .local/secret; ln -s ../../project/deploy.sh .local/bin/deploy
		script node/v20/bin/node true; ln -s v20 node/current`)
	t.Setenv("PATH", home+"/.local/bin:"+home+"/node/current/bin:"+os.Getenv("PATH"))
	passes(t, place, ".venv/bin/python && lint && deploy && [ $(command -v node) = "+home+"/node/current/bin/node ] && node")
	denied(t, place, "cat "+home+"/project/secret", "commands.read")
	denied(t, place, "cat "+home+"/.local/secret", "commands.read")
	denied(t, place, "touch "+home+"/.local/share/uv/python/cpython/lib/new", "commands.write")
}

func TestConfinedCommandThatMayDownloadInstallsToolchainsInItsOwnHome(t *testing.T) {
	place := confinedPlace(t)
	home := newHome(t)
	t.Setenv("PYENV_ROOT", "")
	unconfined(t, home, "mkdir -p .pyenv/shims")
	usesTheUsers := `[ "$PYENV_ROOT" = ` + home + `/.pyenv ] && ls "$PYENV_ROOT/shims"`
	passes(t, place, usesTheUsers)

	place.Config.SetupNetwork = true
	passes(t, place, `[ -z "$PYENV_ROOT" ]`)

	t.Setenv("PATH", home+"/.pyenv/shims:"+os.Getenv("PATH")) // shims work only with their own root
	passes(t, place, usesTheUsers)
}

func TestConfinedCommandIsLedNowhereByALinkThatARunCouldHavePlanted(t *testing.T) {
	place := confinedPlace(t)
	need(t, place, "git")
	home := newHome(t)
	unconfined(t, home, `mkdir -p .ssh .local/bin parent/.venv/bin; touch .ssh/key
		ln -s ~/.ssh/key parent/.venv/bin/x; ln -s ~/.ssh parent/.venv/lib64
		ln -s ~/parent/tool .local/bin/tool; ln -s ~/.ssh/key parent/tool
		git init -q repo; git -C repo commit -q --allow-empty -m one; git -C repo worktree add -q ../tree`)
	t.Setenv("PATH", home+"/parent/.venv/bin:"+home+"/.local/bin:"+os.Getenv("PATH"))
	place = inCheckout(place, home+"/tree")
	place.Hidden = []string{home + "/parent"}
	unconfined(t, home, "mv repo/.git repo/.moved; ln -s ~/.ssh repo/.git")
	denied(t, place, "cat "+home+"/.ssh/key", "")
}

func TestConfinedCommandCannotMoveAHiddenFileOutOfItsCover(t *testing.T) {
	place := confinedPlace(t)
	shared := t.TempDir()
	write(t, shared+"/conf/reckon.yaml", "secret")
	write(t, shared+"/cache/entry", "")
	place.Config.Write = []string{shared}
	place.Hidden = []string{shared + "/conf/reckon.yaml"}
	passes(t, place, "touch "+shared+"/cache/new")
	denied(t, place, "cat "+shared+"/conf/reckon.yaml", "")
	denied(t, place, "mv "+shared+"/conf "+shared+"/moved", "")
}
