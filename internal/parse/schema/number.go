package schema

import (
	"math/big"
	"slices"
	"strconv"
	"strings"
)

// maxDigits limits a number's length and its exponent. Numbers are compared exactly, and
// 1e999999999 would take gigabytes.
const maxDigits = 1000

// hasHugeNumber looks at v and at everything in it.
func hasHugeNumber(v *value) bool {
	if !v.is(kindNumber) {
		inMember := func(m member) bool { return hasHugeNumber(m.value) }
		return slices.ContainsFunc(v.items, hasHugeNumber) || slices.ContainsFunc(v.members, inMember)
	}
	if len(v.text) > maxDigits {
		return true
	}
	_, written, hasExponent := strings.Cut(strings.ToLower(v.text), "e")
	if !hasExponent {
		return false
	}
	exponent, err := strconv.Atoi(written)
	return err != nil || exponent > maxDigits || exponent < -maxDigits
}

// wholeNumber returns the digits of a number without a fraction, such as 2.0 or 1e3.
func wholeNumber(v *value) (digits string, whole bool) {
	if !v.is(kindNumber) || hasHugeNumber(v) {
		return "", false
	}
	if kindOf(v) == kindInteger {
		return v.text, true
	}
	exact, ok := new(big.Rat).SetString(v.text)
	if !ok || !exact.IsInt() {
		return "", false
	}
	return exact.Num().String(), true
}
