package text

import (
	"fmt"
	"strings"
)

// Listed joins the first few names, and counts the rest.
func Listed(names []string, limit int) string {
	if len(names) <= limit {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:limit], ", "), len(names)-limit)
}
