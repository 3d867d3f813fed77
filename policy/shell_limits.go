package policy

import "fmt"

// One statement can start thousands of shells that each read the same here-document, so the work
// on a script is limited as a whole.
const (
	maxCommands  = 10_000
	maxReadBytes = 16 * maxScriptBytes
)

// charge counts source that is about to be parsed, and reports whether the script is still in order.
func (s *shellScript) charge(source string) bool {
	s.readBytes += len(source)
	if s.readBytes > maxReadBytes || len(s.commands) > maxCommands {
		s.refuse(fmt.Errorf("the command runs more than %d others, or %d MiB of shell; write it to a file", maxCommands, maxReadBytes>>20))
	}
	return s.refusal == nil
}

// matches holds the whole script to a pattern, once for all of its commands.
func (s *shellScript) matches(pattern string) bool {
	matched, known := s.matched[pattern]
	if !known {
		matched = commandMatch(pattern, s.source)
		if s.matched == nil {
			s.matched = map[string]bool{}
		}
		s.matched[pattern] = matched
	}
	return matched
}
