package wire

import "strings"

// PrivatePrefix begins the name of a task queue that only one command serves, for as long as it runs.
const PrivatePrefix = "reckon-local-"

// IsPrivate reports whether a queue is one command's own.
func IsPrivate(queue string) bool { return strings.HasPrefix(queue, PrivatePrefix) }

// ActivityQueue names the task queue of reckon's activities, where another program's worker serves
// the shared queue.
func ActivityQueue(shared string) string { return shared + "@reckon" }

// ForAnyHost is the key of a workflow context's value. It marks one of reckon's own activities that
// is bound for the shared queue, and so goes to [ActivityQueue] where there is one.
type ForAnyHost struct{}
