package cli_test

import (
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/reckon/reckon/internal/devserver/instance"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
)

// killServer is kill -9 of the background server that the user's commands started.
func (u *user) killServer() {
	u.t.Helper()
	pid := u.server().PID
	if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
		u.t.Fatal(err)
	}
	rig.Eventually(u.t, "the server is gone", func() bool {
		server, _ := instance.Find(u.dataDir)
		return server.PID != pid
	})
}

func TestTwoTerminalsShareOneServerWhichComesBackAfterKill(t *testing.T) {
	rig.Long(t)
	one := newLoner(t, thenEcho(command(gatedCommand+" one")))
	two := userAt(t, one.binary, one.dataDir, thenEcho(command(gatedCommand+" two")))
	first, second := one.start("run", "go"), two.start("run", "go")
	rig.Eventually(t, "both commands have begun", func() bool { return one.read("ledger") != "" && two.read("ledger") != "" })
	expect.Contains(t, first.Stderr(), one.server().UI())
	expect.Contains(t, second.Stderr(), one.server().UI())
	expect.Contains(t, one.do(1, "dev", "--port", "0", "--ui-port", "0").Stderr(), "already running")

	one.killServer()
	one.write("gate", "")
	two.write("gate", "")
	expect.Contains(t, exits(t, first, 0).Stdout(), "finished one")
	expect.Contains(t, exits(t, second, 0).Stdout(), "finished two")
	if ledgers := one.read("ledger") + two.read("ledger"); ledgers != "once\nonce\n" {
		t.Errorf("the ledgers are %q", ledgers)
	}
}

func TestDevReplacesTheIdleServerServesDetachedRunsAndStops(t *testing.T) {
	rig.Long(t)
	u := newLoner(t, thenEcho(testsuite.Use("ask_user", map[string]string{"question": "Which colour?"})))
	expect.Contains(t, u.do(2, "run", "--detach", "paint").Stderr(), "reckon dev")

	dev := u.start("dev", "--port", "0", "--ui-port", "0")
	page, err := http.Get(dev.Await(t, `ready address=\S+ ui=(\S+) host=\w+ `)[1])
	if err != nil || page.StatusCode != http.StatusOK {
		t.Fatalf("the Web UI gives %v, %v", page, err)
	}
	page.Body.Close()
	id := strings.TrimSpace(u.do(0, "run", "--detach", "paint").Stdout())
	rig.Eventually(t, "the run asks", func() bool { return len(u.status(id).Pending) == 1 })
	expect.Contains(t, u.do(0, "status", id).Stdout(), "Which colour?", "reckon answer "+id)
	u.do(0, "answer", id, "teal")
	expect.Contains(t, u.do(0, "wait", id).Stdout(), "teal")

	u.do(0, "dev", "--stop")
	exits(t, dev, 0)
	expect.Contains(t, u.do(0, "dev", "--stop").Stderr(), "no server is running")
}

func TestTakenPortIsNamed(t *testing.T) {
	u := newLoner(t, testsuite.Script())
	squatter, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer squatter.Close()
	port := squatter.Addr().(*net.TCPAddr).Port
	expect.Contains(t, u.do(1, "dev", "--port", strconv.Itoa(port), "--ui-port", "0").Stderr(), fmt.Sprintf("port %d is taken", port))
}
