package policy

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"
)

const maxReadOnlyRunes = 10_000

// provenReadOnly reports whether a script is made only of constructs, programs and options
// that are known to change nothing. Bash and a POSIX shell split some text differently, and
// either may be the one to run it, so both readings must pass.
func provenReadOnly(source string) bool {
	unusual := func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }
	if utf8.RuneCountInString(source) > maxReadOnlyRunes || strings.ContainsFunc(source, unusual) ||
		strings.Contains(source, "\\\n") {
		return false
	}
	for _, dialect := range []syntax.LangVariant{syntax.LangBash, syntax.LangPOSIX} {
		file, err := parseShell(source, dialect)
		if err != nil || len(file.Stmts) == 0 {
			return false
		}
		proven := true
		syntax.Walk(file, func(node syntax.Node) bool {
			proven = proven && isReadOnlyNode(node, source)
			return proven
		})
		if !proven {
			return false
		}
	}
	return true
}

var (
	harmlessSetting = regexp.MustCompile(`^((LANG|LC_[A-Z]+|TZ|NO_COLOR|COLUMNS)=[\w./@+-]*|(GIT_)?PAGER=cat|GIT_OPTIONAL_LOCKS=0)$`)
	systemBinDirs   = []string{"", "/bin/", "/usr/bin/"}
)

func isReadOnlyNode(node syntax.Node, source string) bool {
	switch node := node.(type) {
	case nil, *syntax.File, *syntax.BinaryCmd, *syntax.Subshell, *syntax.Block, *syntax.IfClause,
		*syntax.Word, *syntax.Lit:
		return true
	case *syntax.Stmt:
		return !node.Background && !node.Coprocess
	case *syntax.SglQuoted:
		return !node.Dollar
	case *syntax.DblQuoted:
		return !node.Dollar
	case *syntax.CmdSubst:
		return !node.Backquotes && !node.TempFile && !node.ReplyVar
	case *syntax.ParamExp:
		return isPlainParameter(node)
	case *syntax.Assign:
		return harmlessSetting.MatchString(sourceOf(node, source))
	case *syntax.Redirect:
		target := readWord(node.Word, source)
		// Bash opens a connection for /dev/tcp/HOST/PORT.
		fromFile := node.Op == syntax.RdrIn && node.N == nil && target.literal() && !strings.HasPrefix(target.text, "/dev/")
		return fromFile || isHarmlessRedirect(node, target)
	case *syntax.CallExpr:
		words := make([]shellWord, len(node.Args))
		for i, arg := range node.Args {
			words[i] = readWord(arg, source)
		}
		return isReadOnlyCommand(words)
	default:
		return false
	}
}

func isReadOnlyCommand(words []shellWord) bool {
	if len(words) == 0 || !words[0].literal() {
		return false
	}
	dir, name := path.Split(words[0].text)
	if !slices.Contains(systemBinDirs, dir) {
		return false
	}
	if slices.Contains(alwaysReading, name) {
		return true
	}
	// An expansion could yield any option, and so could a glob: a file may be named --output=x.
	if slices.ContainsFunc(words, func(w shellWord) bool { return !w.literal() }) {
		return false
	}
	return readsOnly(name, wordTexts(words[1:]))
}
