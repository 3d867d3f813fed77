package cli_test

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

// terminal is a command on a pseudo-terminal.
type terminal struct {
	*rig.Process
	t        *testing.T
	keyboard *os.File

	mutex  sync.Mutex
	screen strings.Builder
	seen   int
}

func (u *user) atTerminal(args ...string) *terminal {
	u.t.Helper()
	check := func(err error) {
		if err != nil {
			u.t.Fatal(err)
		}
	}
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	check(err)
	check(unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(master.Fd()), unix.TIOCGPTN)
	check(err)
	// Reading the master fails while nobody has the other end open.
	slave, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	check(err)
	term := &terminal{t: u.t, keyboard: master}
	u.t.Cleanup(func() {
		slave.Close()
		if master.Close(); u.t.Failed() || testing.Verbose() {
			u.t.Logf("the screen:\n%s", term.shown())
		}
	})
	term.Process = u.shell(fmt.Sprintf(`exec "$@" <>%s >&0 2>&0`, slave.Name()), args...)
	go func() {
		for buffer := make([]byte, 4096); ; {
			n, err := master.Read(buffer)
			if err != nil {
				return
			}
			term.mutex.Lock()
			term.screen.Write(buffer[:n])
			term.mutex.Unlock()
		}
	}()
	return term
}

func (term *terminal) shown() string {
	term.mutex.Lock()
	defer term.mutex.Unlock()
	return term.screen.String()
}

// expect waits for text, after whatever was last expected.
func (term *terminal) expect(text string) {
	term.t.Helper()
	rig.Eventually(term.t, "the screen shows "+text, func() bool {
		at := strings.Index(term.shown()[term.seen:], text)
		if at >= 0 {
			term.seen += at + len(text)
		}
		return at >= 0
	})
}

func (term *terminal) answer(prompt, line string) {
	term.t.Helper()
	term.expect(prompt)
	fmt.Fprintln(term.keyboard, line)
}

func TestTerminalAsksForApprovalsAndAnswers(t *testing.T) {
	u := newUser(t, thenEcho(
		command("touch once"), command("touch denied"), command("touch elsewhere"),
		command("mkdir a"), command("mkdir a"), command("touch all"), command("cp all unasked"),
		testsuite.Use("ask_user", map[string]string{"question": "Which colour?"}),
	)).configure(askForCommands)
	term := u.atTerminal("run", "go", "--id", "prompts")
	fmt.Fprintln(term.keyboard, "all") // typed before anything was asked

	const prompt = "Allow it? [yes/no/pattern/all]"
	term.expect("touch once")
	term.answer(prompt, "maybe")
	term.answer(prompt, "y")
	term.answer(prompt, "n")
	term.answer("why", "not that one")
	term.expect(prompt)
	u.do(0, "approve", "prompts")
	term.answer(prompt, "p")
	term.expect("touch all")
	term.answer(prompt, "a")
	term.expect("Which colour?")
	term.answer("Your answer:", "teal")
	term.expect("succeeded")
	exits(t, term.Process, 0)

	var made []string
	entries, _ := os.ReadDir(u.dir)
	for _, entry := range entries {
		made = append(made, entry.Name())
	}
	if got := strings.Join(made, " "); got != "a all elsewhere once unasked" {
		t.Errorf("the commands made %s", got)
	}
	requests := u.model.Requests()
	expect.Contains(t, requests[2].Results()[0], "not that one")
	expect.Contains(t, requests[len(requests)-1].Results()[0], "teal")
}

func TestTerminalAsksForAVerdict(t *testing.T) {
	u := newUser(t, loseCommand()).configure(unconfined)
	run := u.atTerminal("run", "go", "--id", "verdict")
	run.expect("cannot tell whether run_command")
	run.answer("Verdict?", "later")
	run.expect("reckon reconcile verdict")

	other := u.atTerminal("reconcile", "verdict", "--result", "one line was added")
	other.expect("command: echo once >> ledger")
	other.answer("Verdict?", "applied")
	other.answer("What did you check?", "the ledger has one line")
	other.answer("stopped?", "yes")
	exits(t, other.Process, 0)
	exits(t, run.Process, 0)
	run.expect("applied: the ledger has one line")
	expect.Contains(t, u.model.Requests()[1].Results()[0], "took effect", "one line was added")
}

func TestTerminalShowsTextAsItArrivesAndOnlyOnce(t *testing.T) {
	hold := make(chan struct{})
	u := newUser(t, testsuite.Script(testsuite.Reply{Chunks: []string{"Once upon ", "a time"}, Hold: hold}))
	term := u.atTerminal("run", "tell")
	term.expect("Once upon a time")
	close(hold)
	term.expect("succeeded")
	if n := strings.Count(term.shown(), "Once upon"); n != 1 {
		t.Errorf("the answer was shown %d times", n)
	}
}
