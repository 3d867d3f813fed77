package policy

import (
	"regexp"
	"strconv"
	"strings"
)

var (
	numberSyntax  = regexp.MustCompile(`^-?\d+(\.\d+)?([eE][+-]?\d+)?$`)
	integerSyntax = regexp.MustCompile(`^-?[1-9]\d*$`)
)

// numberMatch matches a JSON number by its value, since the model chooses how to spell it: 100,
// 100.0 and 1e2 are one amount to the tool. A pattern with a star sees the plain decimal form.
func numberMatch(pattern, number string) bool {
	// A float would take two long ids for the same.
	if integerSyntax.MatchString(number) && (integerSyntax.MatchString(pattern) || strings.Contains(pattern, "*")) {
		return wildcardMatch(pattern, number)
	}
	value, err := strconv.ParseFloat(number, 64)
	if err != nil {
		return false
	}
	if numberSyntax.MatchString(pattern) {
		wanted, err := strconv.ParseFloat(pattern, 64)
		return err == nil && wanted == value
	}
	return wildcardMatch(pattern, strconv.FormatFloat(value, 'f', -1, 64))
}
