// Package simulation runs the real workflow, activities, engine and SQLite store in one process,
// with skipped time, under seeded schedules of faults. Temporal's server is played by the tests.
package simulation
