package supervisor

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

// Limits bound all of a command's processes together. Zero means no limit.
//
// The supervisor counts at each tick. Resource limits would not do, since they bind single processes and not
// root, and few workers may make control groups.
type Limits struct {
	MemoryBytes int64
	// Processes counts threads too.
	Processes int
}

// passed says which limit this process's descendants have passed, or is "". Without Linux's /proc it finds none.
func (l Limits) passed() string {
	if l == (Limits{}) {
		return ""
	}
	tree, tasks := l.descendants()
	if l.tooMany(tasks) {
		return fmt.Sprintf("It was killed for having more than %d processes and threads. The worker's commands.max_processes sets that.", l.Processes)
	}
	// The first sum counts a page once for each process that shares it. The second is exact, and slow.
	if l.MemoryBytes > 0 && sum(tree, residentBytes) > l.MemoryBytes && sum(tree, ownShareBytes) > l.MemoryBytes {
		return fmt.Sprintf("It was killed for using more than %d MiB of memory. The worker's commands.max_memory_mb sets that.", l.MemoryBytes>>20)
	}
	return ""
}

func (l Limits) tooMany(tasks int) bool { return l.Processes > 0 && tasks > l.Processes }

// descendants returns their directories in /proc, and how many threads they have. It stops at too many.
func (l Limits) descendants() (tree []string, tasks int) {
	waiting, _ := childrenOf("/proc/self")
	for len(waiting) > 0 && !l.tooMany(tasks) {
		process := "/proc/" + waiting[0]
		children, threads := childrenOf(process)
		waiting = append(waiting[1:], children...)
		tree = append(tree, process)
		tasks += threads
	}
	return tree, tasks
}

// childrenOf returns nothing for a process that has ended meanwhile.
func childrenOf(process string) (children []string, threads int) {
	tasks, _ := os.ReadDir(process + "/task")
	for _, task := range tasks {
		listed, _ := os.ReadFile(process + "/task/" + task.Name() + "/children")
		children = append(children, strings.Fields(string(listed))...)
	}
	return children, len(tasks)
}

func sum(tree []string, measure func(process string) int64) (total int64) {
	for _, process := range tree {
		total += measure(process)
	}
	return total
}

func residentBytes(process string) int64 {
	size, _ := readSizes(process+"/status", "RssAnon:", "RssShmem:", "VmSwap:")
	return size
}

func ownShareBytes(process string) int64 {
	if size, err := readSizes(process+"/smaps_rollup", "Pss_Anon:", "Pss_Shmem:", "SwapPss:"); err == nil {
		return size
	}
	return residentBytes(process) // A process can close that file to others.
}

// readSizes adds up lines such as "RssAnon: 132 kB".
func readSizes(file string, names ...string) (bytes int64, err error) {
	content, err := os.ReadFile(file)
	for line := range strings.Lines(string(content)) {
		if fields := strings.Fields(line); len(fields) == 3 && slices.Contains(names, fields[0]) {
			kibibytes, _ := strconv.ParseInt(fields[1], 10, 64)
			bytes += kibibytes << 10
		}
	}
	return bytes, err
}
