package supervisor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reckon/reckon/internal/workspace/confine"
)

// hints guesses from a failed command's output at what the policy denied it. The kernel tells
// only the command.
func hints(output string, policy confine.Policy) []string {
	output = strings.ToLower(output)
	mentions := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(output, phrase) })
	}
	denied := mentions("permission denied", "eacces")
	offline := mentions("network is unreachable", "enetunreach", "could not resolve", "name resolution",
		"eai_again", "no such host", "connection refused", "econnrefused", "couldn't connect", "dial udp")
	socket := denied && mentions("socket", "connect", "dial ", "listen ", "bind")

	if policy.KeepMetadata && (denied || offline) {
		return []string{"In plan mode a command can write only $TMPDIR, and has no network."}
	}
	var hints []string
	switch {
	case !policy.Network && (offline || socket):
		hints = append(hints, "The network is off, and commands share no loopback. "+
			"The worker's commands.network turns it on, or commands.setup_network for workspace.setup alone.")
	case socket && len(policy.ClosedPorts) > 0:
		hints = append(hints, fmt.Sprintf("TCP ports %v belong to the worker's services. "+
			"Only commands.confine: false opens them.", policy.ClosedPorts))
	}
	if denied {
		hints = append(hints, "Commands can write only the workspace, $HOME and $TMPDIR, and read only those and the "+
			"system's and toolchains' directories. The worker's commands.read and commands.write add paths.")
	}
	if denied && policy.Writable != nil {
		hints = append(hints, "Only the paths in workspace.writable may change, and a listed file only in place.")
	}
	return hints
}
