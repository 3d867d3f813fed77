package worktree_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/reckon/reckon/internal/workspace"
	"github.com/reckon/reckon/internal/workspace/checkout"
	"github.com/reckon/reckon/internal/workspace/worktree"
)

// The conformance suite has the cases that lie wholly inside a workspace.

const repository = `git init -q main; cd main; mkdir -p .git/info pkg/web
	echo '*.user' > ../user-rules; echo '!kept.user' > .git/info/exclude; echo /pkg/web/private >> .git/info/exclude
	printf '*.log\n/top\n' > .gitignore; echo web/gen > pkg/.gitignore
	fill() { for f in a.log tracked.log late.log top gen private a.user kept.user; do : > $f; done; }
	(cd pkg/web; fill); git add -f .gitignore pkg/.gitignore pkg/web/tracked.log
	git -c user.name=t -c user.email=t@localhost commit -qm c
	git worktree add -q ../linked; cd ../linked/pkg/web; fill; git add -f late.log`

type surrounded struct {
	*workspace.Local
	around workspace.Surroundings
}

func (s surrounded) Surroundings() workspace.Surroundings { return s.around }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func shell(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1")
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return string(out)
}

func build(t *testing.T) (base string) {
	t.Helper()
	base, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	shell(t, base, repository)
	return base
}

func listed(t *testing.T, root string, around workspace.Surroundings) (names []string) {
	t.Helper()
	local, err := workspace.Open(root, workspace.Limits{})
	must(t, err)
	defer local.Close()
	must(t, worktree.Walk(t.Context(), surrounded{local, around}, ".", func(entry workspace.Entry, verdict worktree.Verdict) error {
		if verdict != worktree.Ignored {
			names = append(names, entry.Path)
		}
		return nil
	}))
	slices.Sort(names)
	return names
}

func TestWorkspaceInARepositoryIsListedAsGitListsIt(t *testing.T) {
	t.Parallel()
	base := build(t)
	for _, dir := range []string{"main", "main/pkg/web", "linked", "linked/pkg"} {
		root := filepath.Join(base, dir)
		found := checkout.Find(root, func(string) bool { return true })
		around := workspace.Surroundings{Top: found.Top, GitDir: found.GitDir, UserExcludes: func() string { return base + "/user-rules" }}
		want := strings.Fields(shell(t, root, "git -c core.excludesFile='"+base+"/user-rules' ls-files -co --exclude-standard"))
		slices.Sort(want)
		if diff := cmp.Diff(want, listed(t, root, around)); diff != "" {
			t.Errorf("%s (-git +walk):\n%s", dir, diff)
		}
	}
}

func TestNothingIsReadBeyondTheSurroundings(t *testing.T) {
	t.Parallel()
	got := listed(t, build(t)+"/linked", workspace.Surroundings{})
	if !slices.Contains(got, "pkg/web/private") || slices.Contains(got, "pkg/web/tracked.log") {
		t.Errorf("the file named .git led to its repository: %q", got)
	}
}

func TestWorkspaceThatItsRepositoryIgnoresIsStillListed(t *testing.T) {
	t.Parallel()
	top := build(t) + "/main"
	shell(t, top, "mkdir -p tmp/work; echo '*' > tmp/.gitignore; : > tmp/work/a")
	if got := listed(t, top+"/tmp/work", workspace.Surroundings{Top: top}); !slices.Equal(got, []string{"a"}) {
		t.Errorf("got %q", got)
	}
}

func TestRepositorysOwnExcludesFileReplacesTheUsers(t *testing.T) {
	t.Parallel()
	for _, setup := range []string{
		`git config core.excludesFile 'My #Rules'`,
		`git config core.excludesFile "$PWD/My #Rules"`,
		`git config core.excludesFile ''`,
		`git config core.excludesFile /dev/null`,
		`git config core.excludesFile "$(dirname "$PWD")/user-rules"`,
		`printf '[Core] ExcludesFile = My" #Ru"\\\nles ; why\n[core "x"]\nexcludesFile = no\n' >> .git/config`,
		`git config core.excludesFile no; git config extensions.worktreeConfig true; git config --worktree core.excludesFile 'My #Rules'`,
		`git config -f .git/config.worktree core.excludesFile 'My #Rules'`,
	} {
		base := build(t)
		top := base + "/main"
		shell(t, top, `echo top > 'My #Rules'; git config -f ../global core.excludesFile "$(dirname "$PWD")/user-rules"; `+setup)
		around := workspace.Surroundings{Top: top, UserExcludes: func() string { return base + "/user-rules" }}
		want := strings.Fields(shell(t, top+"/pkg", "GIT_CONFIG_GLOBAL='"+base+"/global' git ls-files -co --exclude-standard"))
		slices.Sort(want)
		if diff := cmp.Diff(want, listed(t, top+"/pkg", around)); diff != "" {
			t.Errorf("%s (-git +walk):\n%s", setup, diff)
		}
	}
}

func TestExcludesFileBeyondTheSurroundingsIsReportedAndNotRead(t *testing.T) {
	t.Parallel()
	base := build(t)
	shell(t, base+"/main", "git config core.excludesFile ../user-rules")
	got := listed(t, base+"/main", workspace.Surroundings{})
	if !slices.Contains(got, base+"/user-rules") || !slices.Contains(got, "pkg/web/a.user") {
		t.Errorf("got %q", got)
	}
}

func TestCopyOfASubdirectoryIsListedAsItsOriginalIs(t *testing.T) {
	t.Parallel()
	base := build(t)
	shell(t, base, "cp -R main/pkg/web copy")
	around := workspace.Surroundings{Top: base + "/main"}
	want := listed(t, base+"/main/pkg/web", around)
	around.Original = base + "/main/pkg/web"
	shell(t, base, ": > main/pkg/web/later")
	if diff := cmp.Diff(want, listed(t, base+"/copy", around)); diff != "" {
		t.Errorf("(-original +copy):\n%s", diff)
	}
}
