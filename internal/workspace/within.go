package workspace

import (
	"strings"
)

// Within reports whether a path is top or lies below it. Both must be clean.
func Within(name, top string) bool {
	return strings.HasPrefix(name+"/", strings.TrimSuffix(top, "/")+"/")
}

// Overlap reports whether either of two clean paths is within the other.
func Overlap(a, b string) bool { return Within(a, b) || Within(b, a) }
