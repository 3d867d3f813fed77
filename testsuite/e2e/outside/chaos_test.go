//go:build linux && chaos

package outside

const lifecycles = 100
