package policy

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// shellCommand is one simple command. A redirection counts as one too, named "<" or ">".
type shellCommand struct {
	script *shellScript
	env    []string
	words  []shellWord
	// input is the text of a here-document or here-string.
	input string
}

// name is the program without its directory.
func (c shellCommand) name() string {
	if len(c.words) == 0 {
		return ""
	}
	return path.Base(c.words[0].text)
}

func (c shellCommand) args() []shellWord { return c.words[min(1, len(c.words)):] }

func (c shellCommand) operands() []shellWord {
	return slices.DeleteFunc(slices.Clone(c.args()), func(w shellWord) bool { return strings.HasPrefix(w.text, "-") })
}

func (c shellCommand) written() string {
	return strings.Join(slices.Concat(c.env, wordTexts(c.words)), " ")
}

// essence leaves out what would let a command slip past a pattern: the environment, the
// program's directory, and the options before git's subcommand.
func (c shellCommand) essence() []shellWord {
	if len(c.words) == 0 {
		return nil
	}
	program, args := c.words[0], c.args()
	program.text = c.name()
	program.expands = program.globs || program.expands && strings.ContainsAny(program.text, "$`)}\\") ||
		program.expands && program.text == c.words[0].text
	if program.text == "git" {
		args = skipOptions(args, "-C -c --git-dir --work-tree --namespace --config-env")
	}
	return append([]shellWord{program}, args...)
}

func (c shellCommand) caughtBy(pattern string) certainty {
	essence := c.essence()
	spellings := []string{c.written(), strings.Join(wordTexts(c.words), " "), strings.Join(wordTexts(essence), " ")}
	// A pattern that spans commands, such as "curl * | sh", can only match the whole script.
	if strings.ContainsAny(pattern, "|;&<>") && c.script.matches(pattern) {
		return certainly
	}
	if slices.ContainsFunc(spellings, func(s string) bool { return commandMatch(pattern, s) }) {
		return certainly
	}
	unknown := slices.IndexFunc(essence, func(w shellWord) bool { return w.expands })
	if unknown < 0 {
		return notAtAll
	}
	known := strings.Join(append(wordTexts(essence[:unknown]), ""), " ")
	pieces := wildcardPieces(commandPattern(pattern))
	if strings.HasPrefix(pieces[0]+" ", known) || len(pieces) > 1 && strings.HasPrefix(known, pieces[0]) {
		return possibly
	}
	return notAtAll
}

// coveredBy also accepts the whole script, spelled out with no wildcard.
func (c shellCommand) coveredBy(pattern string) bool {
	return slices.Equal(wildcardPieces(pattern), []string{c.script.source}) ||
		!c.script.intricate && commandMatch(pattern, c.written())
}

// commandPattern reads "npm test:*", the form that other agents use, as "npm test *".
func commandPattern(pattern string) string {
	if prefix, ok := strings.CutSuffix(pattern, ":*"); ok {
		return prefix + " *"
	}
	return pattern
}

// commandMatch lets a final " *" match no arguments at all.
func commandMatch(pattern, command string) bool {
	spaced := commandPattern(pattern)
	return wildcardMatch(pattern, command) || wildcardMatch(spaced, command) ||
		strings.HasSuffix(spaced, " *") && wildcardMatch(spaced, command+" ")
}

var subcommandSyntax = regexp.MustCompile(`^[a-z][a-z-]*$`)

func (c shellCommand) offers() []string {
	offers := []string{wildcardEscaper.Replace(c.written()), wildcardEscaper.Replace(c.script.source)}
	if len(c.words) > 1 && c.credential() == "" && subcommandSyntax.MatchString(c.words[1].text) {
		offers = slices.Insert(offers, 0, wildcardEscaper.Replace(c.words[0].text)+" "+c.words[1].text+" *")
	}
	return slices.DeleteFunc(offers, func(offer string) bool { return offer == "" })
}

var (
	// namingPrograms use a file's name and not its content.
	namingPrograms = strings.Fields("> [ test echo printf ls stat find touch rm mkdir chmod chown basename dirname")
	// searchingPrograms take an expression, which may look like a file name, before their files.
	searchingPrograms = strings.Fields("grep egrep fgrep rg jq yq sed awk")
)

func (c shellCommand) credential() string {
	if slices.Contains(namingPrograms, c.name()) {
		return ""
	}
	files := c.operands()
	switch {
	case len(files) == 0:
	case slices.Contains(searchingPrograms, c.name()) && len(files) > 1:
		files = files[1:]
	case slices.Contains(searchingPrograms, c.name()) && !c.hasAttachedExpression():
		files = nil
	case c.name() == "cp" && !hasWord(c.args(), "-t"):
		files = files[:len(files)-1]
	}
	for _, arg := range c.args() {
		if option, _, ok := strings.Cut(arg.text, "="); ok && option != "" && option[0] == '-' && !strings.Contains(option, "exclude") {
			files = append(files, arg)
		}
	}
	for _, file := range files {
		// The name may follow "if=", "HEAD:" or curl's "@".
		name := file.text[strings.LastIndexAny(file.text, "=:@")+1:]
		prose := strings.ContainsAny(path.Base(name), " \n") || strings.Contains(file.text, "://")
		if !prose && (IsCredential(name) || file.globs && globFindsCredential(name)) {
			return name
		}
	}
	return ""
}

// hasAttachedExpression spots -eEXPR and --regexp=EXPR, after which every operand is a file.
func (c shellCommand) hasAttachedExpression() bool {
	return slices.ContainsFunc(c.args(), func(w shellWord) bool {
		return strings.HasPrefix(w.text, "--regexp=") || strings.HasPrefix(w.text, "-e") && len(w.text) > 2
	})
}

func globFindsCredential(glob string) bool {
	dotenv, _ := path.Match(path.Base(glob), ".env")
	return dotenv && strings.HasPrefix(path.Base(glob), ".") || IsCredential(strings.TrimRight(glob, "*"))
}
