package confine

// Host is what a kernel offers to this process.
type Host struct {
	// Landlock is its version, or 0 without it.
	Landlock int
	// Namespaces says how a network namespace can be had, and Mounts whether all that a [View] needs can too.
	Namespaces Entry
	Mounts     bool
	// ListsChildren is set if /proc does, which the limits on memory and processes need.
	ListsChildren bool
}

// Entry is a way into new namespaces.
type Entry int

const (
	// Refused is the answer of Docker's default profile, and of Ubuntu 24.04 to an ordinary user.
	Refused Entry = iota
	// Directly needs CAP_SYS_ADMIN.
	Directly
	// ThroughUser makes a user namespace first.
	ThroughUser
)

// The versions of Landlock that matter, each named for what it adds.
const (
	landlockMoves       = 2 // Linux 5.19
	landlockTruncation  = 3 // 6.2
	landlockPorts       = 4 // 6.7
	landlockDevices     = 5 // 6.10
	landlockScopes      = 6 // 6.12: signals and abstract sockets
	landlockSocketFiles = 9
)

// Guarantee is one thing that confinement may see to.
type Guarantee string

// The guarantees.
const (
	Files     Guarantee = "files"
	Network   Guarantee = "network"
	Ports     Guarantee = "ports"
	Processes Guarantee = "processes"
	Metadata  Guarantee = "metadata"
	Limits    Guarantee = "limits"
	Scratch   Guarantee = "scratch"
	Loopback  Guarantee = "loopback"
	Sockets   Guarantee = "sockets"
)

// Guarantees lists them all, the weightiest first.
var Guarantees = []Guarantee{Files, Network, Ports, Processes, Metadata, Limits, Scratch, Loopback, Sockets}

// Lacks returns what follows if the host cannot give a guarantee to a program with or without the
// network, and why that is. It returns "" if the host can.
func (h Host) Lacks(g Guarantee, network bool) string {
	const noNamespaces = "since namespaces are refused"
	switch {
	case !supported:
		return "confinement needs Linux on amd64 or arm64"
	case !h.Mounts && h.Landlock == 0:
		return "this kernel has Landlock switched off or missing, and refuses namespaces"
	case g == Ports && network && h.Landlock < landlockPorts:
		return "with the network on, a command can reach Temporal's port and the store's; closing them takes Landlock 4 (Linux 6.7)"
	case g == Processes && !h.Mounts && h.Landlock < landlockScopes:
		return "a command can signal its user's other processes, " + noNamespaces + " and Landlock is older than 6 (Linux 6.12)"
	case g == Metadata && !h.Mounts:
		return "a command can change the mode, owner and times of files that it cannot write, " + noNamespaces
	case g == Limits && !h.ListsChildren:
		return "memory and processes are not limited, since this kernel was built without CONFIG_PROC_CHILDREN"
	case g == Scratch && !h.Mounts:
		return "a command has no /tmp, /dev/shm or terminals, " + noNamespaces
	case g == Loopback && !network && h.Namespaces == Refused:
		return "with the network off, a command has no loopback either, " + noNamespaces
	case g == Sockets && !h.keepsSocketsApart(network):
		return "a command cannot make Unix sockets, since this kernel could not keep it from those of other programs"
	}
	return ""
}

// keepsSocketsApart reports whether a program's Unix sockets can be told from the rest, such as Docker's or
// the desktop's. A view leaves out the others' files, but abstract sockets come with the network.
func (h Host) keepsSocketsApart(network bool) bool {
	return h.GuardsSocketFiles() || h.Mounts && (!network || h.Landlock >= landlockScopes)
}

// GuardsSocketFiles reports whether a socket that a program can see is out of its reach unless it may write there.
func (h Host) GuardsSocketFiles() bool { return h.Landlock >= landlockSocketFiles }

// UsesLandlock is false for its first version where a view does the job, since that version refuses to
// move any file to another directory.
func (h Host) UsesLandlock() bool { return h.Landlock >= landlockMoves || h.Landlock > 0 && !h.Mounts }

// Unsupported returns why this host cannot enforce a [Policy] at all, or "".
func Unsupported() string { return Examine().Lacks(Files, false) }
