package supervisor

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/reckon/reckon/internal/workspace/confine"
	"github.com/reckon/reckon/internal/workspace/reexec"
)

// hints guesses from a failed command's output at what the policy denied it. The kernel tells
// only the command.
func hints(output string, policy confine.Policy) []string {
	lower := strings.ToLower(output)
	mentions := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(lower, phrase) })
	}
	denied := mentions("permission denied", "eacces", "read-only file system", "erofs")
	offline := mentions("network is unreachable", "enetunreach", "could not resolve", "name resolution",
		"eai_again", "no such host", "connection refused", "econnrefused", "couldn't connect", "dial udp")
	socket := denied && mentions("socket", "connect", "dial ", "listen ", "bind")

	if policy.ReadingOnly && (denied || offline) {
		return []string{"In plan mode a command can write only $TMPDIR, and has no network."}
	}
	var hints []string
	switch {
	case !policy.Network && (offline || socket):
		hints = append(hints, "The network is off. "+loopbackHint(policy)+
			" The worker's commands.network turns it on, or commands.setup_network for workspace.setup alone.")
	case socket && len(policy.ClosedPorts) > 0:
		hints = append(hints, fmt.Sprintf("TCP ports %v belong to the worker's services. "+
			"Only commands.confine: false opens them.", policy.ClosedPorts))
	}
	if denied || policy.View != nil && missesHostFile(output, policy.Root) {
		hints = append(hints, "Commands can write only the workspace, $HOME and $TMPDIR, and read only those and the "+
			"system's and toolchains' directories. The worker's commands.read and commands.write add paths.")
	}
	if denied && policy.Writable != nil {
		hints = append(hints, "Only the paths in workspace.writable may change, and a listed file only in place.")
	}
	return hints
}

func loopbackHint(policy confine.Policy) string {
	switch {
	case policy.Host.Namespaces == confine.Refused:
		return "On this host that goes for localhost too."
	case reexec.Nsenter() == "":
		return "This host lacks nsenter, so a server and its client must share one command."
	}
	return "localhost has only the servers that this run has started."
}

// missesHostFile reports whether the output misses a path whose directory the host has.
func missesHostFile(output, root string) bool {
	const mostLooks = 20
	looks := 0
	for line := range strings.Lines(output) {
		if !strings.Contains(strings.ToLower(line), "no such file") {
			continue
		}
		// A shell begins its messages with its own path.
		_, said, _ := strings.Cut(line, ":")
		for word := range strings.FieldsFuncSeq(said, func(r rune) bool { return strings.ContainsRune(" \n:,'\"‘’", r) }) {
			if !path.IsAbs(word) || strings.HasPrefix(word, root) {
				continue
			}
			_, err := os.Stat(path.Dir(word))
			if looks++; err == nil || looks == mostLooks {
				return err == nil
			}
		}
	}
	return false
}
