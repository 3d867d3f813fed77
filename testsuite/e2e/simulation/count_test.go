//go:build crashpoints && !chaos

package simulation

const schedules = 200
