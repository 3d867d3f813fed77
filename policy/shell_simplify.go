package policy

import (
	"regexp"
	"slices"
	"strings"
)

// A word's braces are left as they are past these limits, which keep a script from multiplying.
const (
	maxAlternatives = 16
	maxBracedBytes  = 256
)

var (
	// braced is an unquoted word with one list of alternatives, such as src/{a,b}.go.
	braced = regexp.MustCompile(`^([\w./*-]*)\{([\w./*-]+(?:,[\w./*-]+)+)\}([\w./*-]*)$`)
	// mergeBase is a revision or a range that begins with a commit's id.
	mergeBase = regexp.MustCompile(`^"?\$\(git merge-base(?: \w[\w./~^-]*)+\)(\.\.[\w./~^-]*)?"?$`)

	// count is a number, or a variable in quotes. Without them it could become a count and a file.
	count = regexp.MustCompile(`^(\+?\d+|"\+?\$(\w+|\{\w+\})")$`)
	// countOptions lists a program's options that take a count, and switches those that take nothing.
	countOptions = map[string]string{"head": "-c -n", "tail": "-c -n", "grep": "-A -B -C -m", "rg": "-A -B -C -m"}
	switches     = map[string]string{"head": "qv", "tail": "Ffqv", "grep": "EFHIRchilnoqrsvwx", "rg": "FHScilnoqsvwx"}
)

// simplified returns a command that reads the same files, with fewer words whose meaning is
// unknown. It is only for the rules on reading: other rules match a command as it is written.
func (c shellCommand) simplified() shellCommand {
	if len(c.words) == 0 || c.name() != "git" && !c.readsFiles() {
		return c
	}
	words := []shellWord{c.words[0]}
	for _, arg := range c.withoutCounts() {
		// In an intricate script, git may be a function.
		if found := mergeBase.FindStringSubmatch(arg.source); found != nil && c.name() == "git" && !c.script.intricate {
			arg = shellWord{text: "HEAD" + found[1]}
		}
		words = append(words, expandBraces(arg)...)
	}
	c.words = words
	return c
}

// withoutCounts returns the arguments less options such as -n 5, whose value would pass for an
// operand. It stops at the first other word, after which -n could itself be a value or a file.
func (c shellCommand) withoutCounts() []shellWord {
	counted := strings.Fields(countOptions[c.name()])
	var kept []shellWord
	rest := c.args()
	for len(rest) > 1 {
		letters, isOption := strings.CutPrefix(rest[0].text, "-")
		switch {
		case slices.Contains(counted, rest[0].text) && count.MatchString(rest[1].source):
			rest = rest[2:]
		case isOption && letters != "" && strings.Trim(letters, switches[c.name()]) == "":
			kept = append(kept, rest[0])
			rest = rest[1:]
		default:
			return append(kept, rest...)
		}
	}
	return append(kept, rest...)
}

func expandBraces(word shellWord) []shellWord {
	if !word.globs || len(word.source) > maxBracedBytes || strings.Count(word.source, ",") >= maxAlternatives {
		return []shellWord{word}
	}
	found := braced.FindStringSubmatch(word.source)
	if found == nil {
		return []shellWord{word}
	}
	var words []shellWord
	for alternative := range strings.SplitSeq(found[2], ",") {
		text := found[1] + alternative + found[3]
		words = append(words, shellWord{text: text, source: text, globs: strings.Contains(text, "*")})
	}
	return words
}
