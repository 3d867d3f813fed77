//go:build chaos

package loop

func init() { seeds = 24 }
