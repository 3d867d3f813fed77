package job

import (
	"fmt"
	"github.com/reckon/reckon/internal/workspace/confine"
	"net"
	"os"
	"testing"
)

func TestConfinedReadingCommandChangesNothingButItsTemporaryDirectory(t *testing.T) {
	place := confinedPlace(t)
	shared := t.TempDir()
	place.Config.Write = []string{shared}
	place.Config.Network = true
	passes(t, place, "echo old | tee file ~/file "+shared+"/file")
	before := must(os.Stat(place.Root + "/file"))
	port := listen(t, "tcp", "127.0.0.1:0").(*net.TCPAddr).Port

	reading := place.ReadingOnly()
	passes(t, reading, "cat file ~/file "+shared+`/file >"$TMPDIR/copy" 2>/dev/null`)
	for _, command := range []string{
		"echo new >file", "mkdir made", "rm file", "echo new >~/file", "echo new >" + shared + "/file",
		"chmod 777 file", "touch -c -d 2001-01-01 file", fmt.Sprintf("exec 3<>/dev/tcp/127.0.0.1/%d", port),
	} {
		if status := run(t, reading, command); status.ExitStatus == 0 {
			t.Errorf("%s: %+v", command, status)
		}
	}
	if after := must(os.Stat(place.Root + "/file")); after.Mode() != before.Mode() || !after.ModTime().Equal(before.ModTime()) {
		t.Errorf("the file now has mode %v and time %v", after.Mode(), after.ModTime())
	}

	unconfined(t, place.Home, "rm -r tmp && ln -s "+place.Root+" tmp")
	run(t, reading, `echo new >"$TMPDIR/planted"; echo new >~/tmp/planted`)
	if exists(place.Root + "/planted") {
		t.Error("a link in place of the temporary directory opened the workspace")
	}
}

func TestConfinedReadingCommandCannotReachAServerInItsWorkspace(t *testing.T) {
	place := confinedPlace(t, confine.Sockets)
	place.Root = must(os.MkdirTemp("", "")) // The test's own has too long a name.
	t.Cleanup(func() { _ = os.RemoveAll(place.Root) })
	listen(t, "unix", place.Root+"/server")
	const connect = "socket(AF_UNIX).connect('server')"
	if got := attempts(t, place, connect); got != "ok" {
		t.Errorf("an ordinary command: %s", got)
	}
	if got := attempts(t, place.ReadingOnly(), connect); got != "refused" {
		t.Errorf("one that may only read: %s", got)
	}
}
