package prompt

import "strings"

// ReplaceInstructions returns a system prompt with other instructions, and all else as it was. It reports
// false if the prompt does not end in the old ones, as [System] leaves them.
func ReplaceInstructions(system, old, replacement string) (string, bool) {
	section := func(instructions string) string {
		body := strings.TrimSpace(instructions)
		if body == "" {
			return ""
		}
		return "\n\n# Instructions\n" + body
	}
	rest, found := strings.CutSuffix(system, section(old))
	return rest + section(replacement), found
}
