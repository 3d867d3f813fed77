//go:build crashpoints && chaos

package simulation

const schedules = 10_000
