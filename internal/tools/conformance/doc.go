// Package conformance holds only tests: the one suite that every kind of workspace must pass.
// local_test.go and remote_test.go each run it against one kind, and a new kind gets a file
// like them. Rewind, teams and write-sets need a whole worker, which stage_test.go starts on each kind.
package conformance
