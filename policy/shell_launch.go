package policy

import (
	"slices"
	"strings"
)

// launchers run the command in their arguments. Each is listed with its options that take a value.
var launchers = map[string]string{
	"builtin": "", "busybox": "", "command": "", "nohup": "", "setsid": "",
	"env":     "-u -C --unset --chdir",
	"exec":    "-a",
	"flock":   "-w -E --timeout",
	"ionice":  "-c -n",
	"nice":    "-n --adjustment",
	"stdbuf":  "-i -o -e",
	"time":    "-f -o",
	"timeout": "-k -s --kill-after --signal",
	"watch":   "-n --interval",
	"xargs":   "-a -d -E -I -L -n -P -s",
}

var shellPrograms = strings.Fields("sh bash dash zsh ksh ash")

// runTimeWord stands for text that is not in the script.
var runTimeWord = shellWord{text: "$…", expands: true}

// launches returns the commands that c hands to the system.
func (c shellCommand) launches() [][]shellWord {
	if c.name() == "find" {
		return findLaunches(c.args())
	}
	valued, ok := launchers[c.name()]
	if !ok || c.name() == "command" && hasWord(c.words[:min(2, len(c.words))], "-v", "-V") {
		return nil
	}
	words := skipOptions(c.args(), valued)
	switch c.name() {
	case "env":
		for len(words) > 0 && strings.Contains(words[0].text, "=") {
			words = words[1:]
		}
	case "timeout", "flock":
		words = words[min(1, len(words)):]
	case "xargs":
		if len(words) > 0 {
			words = append(slices.Clone(words), runTimeWord)
		}
	}
	if len(words) == 0 {
		return nil
	}
	return [][]shellWord{words}
}

func findLaunches(args []shellWord) (launched [][]shellWord) {
	for i := 0; i < len(args); i++ {
		if !hasWord(args[i:i+1], "-exec", "-execdir", "-ok", "-okdir") {
			continue
		}
		var words []shellWord
		for i++; i < len(args) && args[i].text != ";" && args[i].text != "+"; i++ {
			word := args[i]
			word.expands = word.expands || word.text == "{}"
			words = append(words, word)
		}
		launched = append(launched, words)
	}
	return launched
}

// interprets returns the shell source that c runs, if it does. A script file is out of sight.
func (c shellCommand) interprets() (shellWord, bool) {
	args := c.args()
	switch {
	case c.name() == "eval":
		expands := slices.ContainsFunc(args, func(w shellWord) bool { return w.expands })
		return shellWord{text: strings.Join(wordTexts(args), " "), expands: expands}, true
	case c.name() == "trap" && len(c.operands()) > 1:
		return c.operands()[0], true
	case !slices.Contains(shellPrograms, c.name()):
		return shellWord{}, false
	}
	operands := skipOptions(args, "-o -O -eo -euo -euxo --rcfile --init-file")
	options := args[:len(args)-len(operands)]
	switch {
	case hasShortOption(options, "c") && len(operands) > 0:
		return operands[0], true
	case len(operands) > 0 && !hasShortOption(options, "s"), hasWord(options, "--version", "--help"):
		return shellWord{}, false
	case c.input != "":
		return shellWord{text: c.input}, true
	default:
		return runTimeWord, true
	}
}

// skipOptions drops the leading options. valued lists those that are followed by a value.
func skipOptions(words []shellWord, valued string) []shellWord {
	takeValue := strings.Fields(valued)
	for len(words) > 0 && strings.HasPrefix(words[0].text, "-") {
		if slices.Contains(takeValue, words[0].text) && len(words) > 1 {
			words = words[1:]
		}
		words = words[1:]
	}
	return words
}

// hasShortOption reports whether one of the letters is given, alone or in a group such as -rf.
func hasShortOption(words []shellWord, letters string) bool {
	return slices.ContainsFunc(words, func(w shellWord) bool {
		return strings.HasPrefix(w.text, "-") && !strings.HasPrefix(w.text, "--") && strings.ContainsAny(w.text, letters)
	})
}
