package job

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/reckon/reckon/internal/workspace/confine"
)

// reach is what a command may use besides its workspace. Its paths may lead through links.
type reach struct {
	read, write []string
	// hidden stays out of reach where one of those contains it.
	hidden []string
}

// newFollower returns one that trusts no link where a run can write.
func (p Place) newFollower() *follower {
	written := new(follower).all(slices.Concat([]string{p.Root, p.Checkout.GitDir}, p.Hidden, p.Config.Write))
	return &follower{distrusted: slices.DeleteFunc(written, func(dir string) bool { return dir == "/" })}
}

// outside leaves out the paths in the workspace. That has its own rules, and a path inside it may have become a
// link to anywhere.
func (p Place) outside(paths ...string) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return path == "" || contains(p.Root, path) })
}

func (p Place) reach() reach {
	r := reach{
		read:   slices.Concat(systemPaths, []string{p.shell()}, p.outside(p.Config.Read...), p.outside(p.Read...)),
		write:  slices.Concat([]string{p.Home}, p.outside(p.Config.Write...)),
		hidden: append(p.outside(p.Hidden...), p.DataDir, p.Dir),
	}
	r.hidden = slices.DeleteFunc(r.hidden, func(path string) bool { return path == p.Checkout.Top })
	if os.Geteuid() == 0 {
		r.hidden = append(r.hidden, rootSecrets...)
	}
	if host := examineHost(); host.Mounts && !host.GuardsSocketFiles() {
		r.hidden = append(r.hidden, "/run") // where Docker and PostgreSQL have theirs
	}
	if p.readingOnly {
		r.read = append(r.read, r.write...)
		r.write = nil
	}
	r.write = append(r.write, devices...)
	return r
}

// policy takes root with its links resolved.
func (p Place) policy(root string, network bool, r reach) *confine.Policy {
	policy := &confine.Policy{
		Host:        examineHost(),
		Root:        root,
		Writable:    p.Writable,
		ReadingOnly: p.readingOnly,
		Network:     network,
		ClosedPorts: p.ClosedPorts,
	}
	followed := p.newFollower() // a new one, so that the view has only the links that lead to these paths
	r.read = followed.all(r.read)
	r.write = followed.all(r.write)
	followed.one(p.Root)
	// Only the home is resolved: an earlier command may have put a link in place of its tmp.
	home, _ := followed.one(p.Home)
	temp := filepath.Join(home, filepath.Base(p.temp()))
	r.write = append(r.write, temp)
	r.hidden = new(follower).all(r.hidden)
	p.addCheckout(&r)

	if policy.Host.Mounts {
		policy.View = &confine.View{Mounts: p.mounts(root, r, followed.links), Links: followed.links, Temp: temp}
	}
	if policy.Host.UsesLandlock() {
		policy.Read = carveAll(r.read, r.hidden)
		if p.Writable != nil {
			r.hidden = append(r.hidden, root)
		}
		policy.Write = carveAll(r.write, r.hidden)
	}
	return policy
}

// addCheckout comes after the links have been followed. Its paths had none when the run began, and one that has
// come since grants nothing.
func (p Place) addCheckout(r *reach) {
	r.read = append(r.read, p.outside(p.Checkout.Top)...)
	r.read = append(r.read, p.outside(p.Checkout.OtherTrees...)...)
	if p.Writable == nil {
		r.write = append(r.write, p.outside(p.Checkout.GitDir)...)
	} else {
		r.read = append(r.read, p.outside(p.Checkout.GitDir)...)
	}
}
