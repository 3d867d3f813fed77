package manual_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/reckon/reckon/testsuite/internal/rig"
)

// blocks returns a page's code blocks in one language.
func blocks(t *testing.T, page, language string) []string {
	t.Helper()
	var found []string
	fenced := regexp.MustCompile("(?s)```" + language + "\n(.*?)```")
	for _, match := range fenced.FindAllStringSubmatch(rig.ReadFile(t, filepath.Join(rig.Repository(), page)), -1) {
		found = append(found, match[1])
	}
	if len(found) == 0 {
		t.Fatalf("%s has no %s block", page, language)
	}
	return found
}

// step is a command in a console block, and the output that the page shows for it.
type step struct{ command, shown string }

func steps(t *testing.T, page string) []step {
	t.Helper()
	var all []step
	for line := range strings.Lines(strings.Join(blocks(t, page, "console"), "")) {
		last := len(all) - 1
		if command, ok := strings.CutPrefix(line, "$ "); ok {
			all = append(all, step{command: command})
		} else if strings.HasSuffix(all[last].command, "\\\n") {
			all[last].command += line
		} else {
			all[last].shown += line
		}
	}
	return all
}

// pattern matches the lines that are shown. Within a line … stands for any text, and alone for any lines.
func (s step) pattern() string {
	var pattern strings.Builder
	for line := range strings.Lines(s.shown) {
		if strings.TrimSpace(line) == "…" {
			pattern.WriteString(`(?:.*\n)*`)
		} else {
			pattern.WriteString(strings.ReplaceAll(regexp.QuoteMeta(line), "…", ".*"))
		}
	}
	return pattern.String()
}

func TestTutorialsCodeIsTheShops(t *testing.T) {
	files, err := filepath.Glob(filepath.Join(rig.Repository(), "examples", "shop", "*.go"))
	if err != nil {
		t.Fatal(err)
	}
	var source strings.Builder
	for _, file := range files {
		source.WriteString(rig.ReadFile(t, file))
	}
	for _, code := range blocks(t, "docs/tutorial.md", "go") {
		if !strings.Contains(source.String(), code) {
			t.Errorf("examples/shop does not have this code:\n%s", code)
		}
	}
}

// Two things differ from a reader's terminal: the programs are built where the other tests keep
// theirs, and the server takes free ports.
func TestTutorialsCommandsPrintWhatItShows(t *testing.T) {
	t.Parallel()
	reader := newReader(t)
	for _, s := range steps(t, "docs/tutorial.md") {
		t.Logf("$ %s", s.command)
		if command, inBackground := strings.CutSuffix(s.command, " &\n"); inBackground {
			reader.start(command, s)
		} else {
			reader.run(s)
		}
	}
	ledger := rig.ReadFile(t, filepath.Join(reader.dir, "ledger.txt"))
	if !regexp.MustCompile(`^A1 .*\nB2 .*\nC3 .*\n$`).MatchString(ledger) {
		t.Errorf("the ledger does not have each order once:\n%s", ledger)
	}
}

// reader types the tutorial's commands.
type reader struct {
	t   *testing.T
	dir string
	env []string
	// address is the server's, and digest the last that a command has printed.
	address, digest string
}

func newReader(t *testing.T) *reader {
	programs := filepath.Dir(rig.Binary(t))
	build := exec.Command("go", "build", "-ldflags", "-w", "-o", programs, "./examples/shop")
	build.Dir = rig.Repository()
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	dir := t.TempDir()
	path := programs + string(os.PathListSeparator) + os.Getenv("PATH")
	return &reader{t: t, dir: dir, env: []string{"PATH=" + path, "SCRATCH=" + dir, "RECKON_DATA_DIR=" + filepath.Join(dir, "data")}}
}

func (r *reader) spawn(command string) *rig.Process {
	env := r.env
	if strings.HasPrefix(command, "shop ") {
		env = append([]string{"TEMPORAL_ADDRESS=" + r.address}, env...)
	}
	return rig.Spawn(r.t, env, "sh", "-c", `cd "$SCRATCH" && exec `+command)
}

func (r *reader) start(command string, s step) {
	if !strings.HasPrefix(command, "reckon dev") {
		r.spawn(command).Await(r.t, s.pattern())
		return
	}
	server := r.spawn(command + " --port 0 --ui-port 0")
	server.Await(r.t, regexp.MustCompile(`:\d+`).ReplaceAllString(s.pattern(), `:\d+`))
	r.address = server.Await(r.t, `address=(\S+)`)[1]
}

// run repeats a command that only looks, as a reader would who has been quicker than the run.
func (r *reader) run(s step) {
	shown := regexp.MustCompile("^" + s.pattern() + "$")
	onlyLooks := strings.HasPrefix(s.command, "reckon status") || strings.HasPrefix(s.command, "cat ")
	var last string
	rig.Eventually(r.t, s.command+"prints\n"+s.shown, func() bool {
		process := r.spawn(strings.ReplaceAll(strings.TrimSpace(s.command), "DIGEST", r.digest) + " 2>&1")
		status := process.Wait(r.t)
		output := process.Stdout()
		if digest := regexp.MustCompile(`--digest (\w+)`).FindStringSubmatch(output); digest != nil {
			r.digest = digest[1]
		}
		if output != last {
			r.t.Logf("printed:\n%s", output)
			last = output
		}
		matches := status == 0 && shown.MatchString(output)
		if !matches && !onlyLooks {
			r.t.Fatalf("the status is %d, and the tutorial shows:\n%s", status, s.shown)
		}
		return matches
	})
}
