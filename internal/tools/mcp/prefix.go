package mcp

import (
	"maps"
	"slices"
)

// Prefixes returns how the names of each server's tools begin. It starts no server.
func (p *Pool) Prefixes() []string {
	var prefixes []string
	for _, server := range slices.Sorted(maps.Keys(p.servers)) {
		prefixes = append(prefixes, prefixOf(server))
	}
	return prefixes
}
