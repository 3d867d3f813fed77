// Package confine starts a program that the kernel keeps within a policy.
//
// It has three means, and uses each that the host offers. Namespaces show the program only a [View] of the
// system. Landlock holds it to lists of files and ports. And a seccomp filter closes the ways round those two.
//
// It runs inside a helper process, so its imports follow the rule in package reexec.
package confine

// Policy is all that a program may reach. Its paths are absolute, but for Writable, and one
// that is missing or leads through a symbolic link grants nothing.
type Policy struct {
	Host Host
	// Root is the workspace. It can be read, and the program starts there.
	Root string
	// Writable lists the files, and the directories with a trailing slash, that may change
	// under Root. Nil means everything.
	Writable []string
	// Read and Write list other files and directories, for Landlock.
	Read, Write []string
	// View says the same to a host with mounts, and is nil on any other.
	View *View
	// ReadingOnly is set for a program that may write only its temporary files.
	ReadingOnly bool
	// Network shares the host's network, but for the TCP ports in ClosedPorts. Without it, whoever
	// calls [Start] must have been started with [Host.OwnLoopback], or have joined one who was.
	Network     bool
	ClosedPorts []int
}

// View is the files that exist for a program, besides a /proc, /dev/shm and terminals of its own.
type View struct {
	// Mounts has each directory before what lies in it.
	Mounts []Mount
	// Links are the symbolic links on the way to those.
	Links []Link
	// Temp is the directory that appears as /tmp and /var/tmp.
	Temp string
}

// Mount is a file or a directory of the host's, in its usual place.
type Mount struct {
	Path   string
	Access Access
}

// Access is what a program may do with a [Mount].
type Access int

// Hidden covers a file with one that cannot be opened, and a directory with an empty one.
const (
	Hidden Access = iota
	Readable
	Writable
)

// Link is a symbolic link.
type Link struct{ Path, Target string }

// Program is what to run. Args[0] is its absolute path.
type Program struct {
	Args, Env []string
}
