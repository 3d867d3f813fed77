package job

import (
	"path/filepath"
	"slices"

	"github.com/reckon/reckon/internal/workspace/confine"
)

// ReadingOnly returns the place with commands that can change nothing but their temporary
// directory, and have no network. Where commands are not confined, none starts there.
func (p Place) ReadingOnly() Place {
	p.readingOnly = true
	p.Writable = []string{}
	return p
}

func (p Place) forbidChanges(policy *confine.Policy) {
	policy.Read = slices.Concat(policy.Read, policy.Write)
	policy.Write = slices.Clone(devices)
	// Only the home is resolved: an earlier command may have put a link in place of its tmp.
	for _, home := range resolve([]string{p.Home}) {
		policy.Write = append(policy.Write, filepath.Join(home, filepath.Base(p.temp())))
	}
	policy.KeepMetadata = true
	policy.Network = false
}
