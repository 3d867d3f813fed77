package examples

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

// Each example is copied into a module of a user's, whose requirements are reckon's so that nothing
// is fetched. Vet compiles the examples and their tests, and does not spend seconds on linking each.
func TestExamplesBuildOutsideTheRepository(t *testing.T) {
	t.Parallel()
	const reckon = "github.com/reckon/reckon"
	module := t.TempDir()
	expect.NoError(t, os.CopyFS(module, os.DirFS(source(""))))
	own := rig.ReadFile(t, filepath.Join(rig.Repository(), "go.mod"))
	rig.WriteFile(t, filepath.Join(module, "go.mod"), strings.Replace(own, "module "+reckon, "module example.com/copied", 1))
	rig.WriteFile(t, filepath.Join(module, "go.sum"), rig.ReadFile(t, filepath.Join(rig.Repository(), "go.sum")))
	goCommand := func(arguments ...string) string {
		t.Helper()
		command := exec.Command("go", arguments...)
		command.Dir = module
		command.Env = append(os.Environ(), "GOWORK=off")
		output, err := command.CombinedOutput()
		if err != nil {
			t.Fatalf("go %s: %v\n%s", arguments[0], err, output)
		}
		return string(output)
	}
	goCommand("mod", "edit", "-require", reckon+"@v0.0.0", "-replace", reckon+"="+rig.Repository())

	goCommand("vet", "./...")
	imports := goCommand("list", "-f", "{{.Imports}} {{.TestImports}} {{.XTestImports}}", "./...")
	if strings.Contains(imports, reckon+"/examples/") {
		t.Errorf("an example imports from the repository's examples:\n%s", imports)
	}
}
