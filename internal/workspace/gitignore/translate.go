package gitignore

import (
	"cmp"
	"regexp"
	"strings"
	"unicode/utf8"
)

var (
	// token is a run of stars, an escaped character, or any other.
	token = regexp.MustCompile(`(?s)^(\*+|\\?.)`)
	// classMember is [:NAME:], or a character that may begin a range.
	classMember = regexp.MustCompile(`(?s)^(?:(\[:[^\]]*:\])|\\?(.)(?:-(?:\\(.)|([^\]])))?)`)
	className   = regexp.MustCompile(`^\[:(alnum|alpha|blank|cntrl|digit|graph|lower|print|punct|space|upper|xdigit):\]$`)
)

// toGlob rewrites a pattern of git's for package glob. It returns false if it can match nothing.
func toGlob(pattern string) (string, bool) {
	var out strings.Builder
	for rest := bytesAsRunes(pattern); rest != ""; {
		next := token.FindString(rest)
		rest = rest[len(next):]
		switch {
		case next == "[":
			class, after, ok := readClass(rest)
			if !ok {
				return "", false
			}
			out.WriteString(class.glob())
			rest = after
		case next == "{", next == "}":
			out.WriteString(`\` + next)
		case strings.HasPrefix(next, "**"):
			out.WriteString("**")
		default:
			out.WriteString(next)
		}
	}
	if strings.HasSuffix(out.String(), "/**") {
		out.WriteString("/*") // what is inside a directory, and not the directory itself
	}
	return out.String(), true
}

// bytesAsRunes makes a character of each byte, since git's ? and [] match one byte.
func bytesAsRunes(text string) string {
	if !strings.ContainsFunc(text, func(char rune) bool { return char >= utf8.RuneSelf }) {
		return text
	}
	runes := make([]rune, len(text))
	for i := range len(text) {
		runes[i] = rune(text[i])
	}
	return string(runes)
}

// byteSet holds the members of a class.
type byteSet [256]bool

// readClass reads what follows a [, and returns what follows its ].
func readClass(text string) (class byteSet, rest string, ok bool) {
	negated := strings.HasPrefix(text, "!") || strings.HasPrefix(text, "^")
	if negated {
		text = text[1:]
	}
	// A ] that comes first is a member.
	for first := true; first || !strings.HasPrefix(text, "]"); first = false {
		member := classMember.FindStringSubmatch(text)
		switch {
		case member == nil:
			return class, "", false
		case member[1] == "":
			class.addRange(member[2], cmp.Or(member[3], member[4], member[2]))
		case className.MatchString(member[1]):
			class.addNamed(member[1])
		default:
			return class, "", false
		}
		text = text[len(member[0]):]
	}
	for i := range class {
		class[i] = class[i] != negated && i != '/'
	}
	return class, text[1:], class != byteSet{}
}

// addRange adds the first character even if the range runs backwards, as git does.
func (s *byteSet) addRange(first, last string) {
	low, _ := utf8.DecodeRuneInString(first)
	high, _ := utf8.DecodeRuneInString(last)
	for char := low; char <= max(low, high); char++ {
		s[char] = true
	}
}

func (s *byteSet) addNamed(name string) {
	named := regexp.MustCompile("[" + name + "]")
	for char := range rune(utf8.RuneSelf) {
		s[char] = s[char] || named.MatchString(string(char))
	}
}

// glob writes the set as a class of ranges.
func (s *byteSet) glob() string {
	out := []rune{'['}
	for char := range rune(len(s)) {
		if s[char] && (char == 0 || !s[char-1]) {
			out = append(out, '\\', char, '-')
		}
		if s[char] && (int(char) == len(s)-1 || !s[char+1]) {
			out = append(out, '\\', char)
		}
	}
	return string(out) + "]"
}
