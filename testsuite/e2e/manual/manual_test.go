// Package manual_test holds the README and the docs to what the product does.
package manual_test

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m, nil) }

// The commands run in a scratch directory, with the built binary for `go run ./cmd/reckon`, a
// scripted model behind the README's variables, and make only saying what it would do.
func TestReadmeCommandsWork(t *testing.T) {
	t.Parallel()
	commands := blocks(t, "README.md", "sh")[0]
	binary := rig.Binary(t)
	dir := t.TempDir()
	dataDir := t.TempDir()
	t.Cleanup(func() { _ = exec.Command(binary, "dev", "--stop", "--data-dir", dataDir).Run() })
	model := testsuite.NewModel(t, testsuite.Script(testsuite.Use("write_file", `{"path": "fix", "content": "fixed"}`), testsuite.Say("The test passes.")))
	script := strings.NewReplacer("go run ./cmd/reckon", `"$BINARY"`, "make ", `make -n -C "$CHECKOUT" `, "sk-…", "sk-scripted").Replace(commands)
	env := []string{"BINARY=" + binary, "CHECKOUT=" + rig.Repository(), "SCRATCH=" + dir, "RECKON_DATA_DIR=" + dataDir, "OPENAI_BASE_URL=" + model.URL}

	shell := rig.Spawn(t, env, "sh", "-ec", `cd "$SCRATCH"`+"\n"+script)
	if status := shell.Wait(t); status != 0 {
		t.Fatalf("the commands ended with status %d:\n%s", status, shell.Stdout())
	}
	if got := rig.ReadFile(t, filepath.Join(dir, "fix")); got != "fixed" {
		t.Errorf("the run left %q in the workspace", got)
	}
	if demo := steps(t, "README.md")[0]; !regexp.MustCompile(demo.pattern()).MatchString(shell.Stdout()) {
		t.Errorf("the README shows\n%sand the output is\n%s", demo.shown, shell.Stdout())
	}
	for _, want := range []string{"The test passes.", "go test"} {
		if !strings.Contains(shell.Stdout(), want) {
			t.Errorf("the output lacks %q:\n%s", want, shell.Stdout())
		}
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	top, _ := filepath.Glob(filepath.Join(rig.Repository(), "*.md"))
	docs, _ := filepath.Glob(filepath.Join(rig.Repository(), "docs", "*.md"))
	link := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	code := regexp.MustCompile("(?s)```.*?```")
	for _, page := range append(top, docs...) {
		for _, match := range link.FindAllStringSubmatch(code.ReplaceAllString(rig.ReadFile(t, page), ""), -1) {
			target := page
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			if found, _ := filepath.Glob(target); len(found) == 0 {
				t.Errorf("%s links to %s, which does not exist", filepath.Base(page), match[1])
			} else if match[2] != "" && !hasHeading(rig.ReadFile(t, target), match[2]) {
				t.Errorf("%s links to %s#%s, which is no heading there", filepath.Base(page), match[1], match[2])
			}
		}
	}
}

func TestReadmeListsEveryPage(t *testing.T) {
	_, index, _ := strings.Cut(rig.ReadFile(t, filepath.Join(rig.Repository(), "README.md")), "## Manual")
	pages, _ := filepath.Glob(filepath.Join(rig.Repository(), "docs", "*.md"))
	for _, page := range pages {
		if !strings.Contains(index, "(docs/"+filepath.Base(page)+")") {
			t.Errorf("the README's index lacks %s", filepath.Base(page))
		}
	}
}

func hasHeading(page, anchor string) bool {
	punctuation := regexp.MustCompile(`[^\w -]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.+)$`).FindAllStringSubmatch(page, -1) {
		if strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-") == anchor {
			return true
		}
	}
	return false
}
