package policy

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

var (
	vitalDirs  = strings.Fields("/ ~ $HOME ${HOME} /bin /boot /dev /etc /home /lib /lib64 /opt /root /sbin /usr /var /Users /System")
	diskDevice = regexp.MustCompile(`^(of=)?/dev/(sd|hd|vd|xvd|nvme|mmcblk|r?disk|mapper/|md\d)`)
)

// harm names what is plainly destructive about c, or returns "". This catches accidents.
// It is confinement that stops an adversary.
func (c shellCommand) harm() string {
	name, args := c.name(), c.args()
	program, _, _ := strings.Cut(name, ".") // mkfs.ext4
	onDisk := slices.ContainsFunc(args, func(w shellWord) bool {
		return diskDevice.MatchString(w.text) && (name != "dd" || strings.HasPrefix(w.text, "of="))
	})
	switch {
	case slices.Contains([]string{"sudo", "sudoedit", "su", "doas", "pkexec"}, name):
		return name + ": commands run with the worker's privileges only"
	case slices.Contains([]string{"shutdown", "reboot", "halt", "poweroff"}, name):
		return name + ", which stops the machine"
	case onDisk && slices.Contains([]string{">", "dd", "tee", "shred", "wipefs", "mkfs", "mkswap", "fdisk", "parted", "blkdiscard"}, program):
		return "writing to a disk device"
	case name == "kill" && len(args) > 1 && args[len(args)-1].text == "-1":
		return "signalling every process"
	case name == "rm" && hasWord(args, "--no-preserve-root"):
		return "rm --no-preserve-root"
	}
	var targets []shellWord
	switch name {
	case "rm", "chmod", "chown", "chgrp":
		if hasShortOption(args, "R") || name == "rm" && hasShortOption(args, "r") || hasWord(args, "--recursive") {
			targets = c.operands()
		}
	case "find":
		if hasWord(args, "-delete") {
			targets = args[:1]
		}
	}
	for _, target := range targets {
		if dir := path.Clean(strings.TrimSuffix(target.text, "*")); slices.Contains(vitalDirs, dir) {
			return name + " on everything under " + dir
		}
	}
	return ""
}

// isForkBomb spots a function that pipes itself into itself.
func isForkBomb(function *syntax.FuncDecl) (found bool) {
	callsItself := func(stmt *syntax.Stmt) bool {
		call, ok := stmt.Cmd.(*syntax.CallExpr)
		return ok && function.Name != nil && len(call.Args) > 0 && call.Args[0].Lit() == function.Name.Value
	}
	syntax.Walk(function.Body, func(node syntax.Node) bool {
		if pipe, ok := node.(*syntax.BinaryCmd); ok && pipe.Op == syntax.Pipe && callsItself(pipe.X) && callsItself(pipe.Y) {
			found = true
		}
		_, nested := node.(*syntax.FuncDecl)
		return !found && !nested
	})
	return found
}
