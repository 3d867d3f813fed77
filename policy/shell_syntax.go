package policy

import (
	"errors"
	"io"
	"runtime"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// maxParserFrames allows several hundred levels of nesting.
const maxParserFrames = 10_000

func parseShell(source string, dialect syntax.LangVariant) (*syntax.File, error) {
	return syntax.NewParser(syntax.Variant(dialect)).Parse(shallowReader{strings.NewReader(source)}, "")
}

// shallowReader stops feeding a parser that has recursed too far. The parser has no limit of
// its own, and a long run of "(" would overflow the stack, which no recover can catch.
type shallowReader struct{ source io.Reader }

func (r shallowReader) Read(p []byte) (int, error) {
	var frame [1]uintptr
	if runtime.Callers(maxParserFrames, frame[:]) > 0 {
		return 0, errors.New("it is nested too deeply")
	}
	return r.source.Read(p)
}

// shellWord is a word with its quotes removed, and its expansions left as written.
type shellWord struct {
	text string
	// source is the word as it stands in the script, with its quotes.
	source string
	// expands marks a word that depends on a variable or a command, and globs one that the
	// shell may turn into several.
	expands, globs bool
}

func (w shellWord) literal() bool { return !w.expands && !w.globs }

func readWord(word *syntax.Word, source string) shellWord {
	w := shellWord{source: sourceOf(word, source)}
	var text, unquoted strings.Builder
	var read func(parts []syntax.WordPart, quoted bool)
	read = func(parts []syntax.WordPart, quoted bool) {
		for _, part := range parts {
			switch part := part.(type) {
			case *syntax.Lit:
				text.WriteString(unescape(part.Value, quoted))
				if !quoted {
					unquoted.WriteString(part.Value)
				}
			case *syntax.SglQuoted:
				text.WriteString(part.Value)
				w.expands = w.expands || part.Dollar && strings.Contains(part.Value, `\`)
			case *syntax.DblQuoted:
				read(part.Parts, true)
			default:
				// Its commands are judged on their own. Cutting keeps nested ones from costing n².
				written := sourceOf(part, source)
				text.WriteString(written[:min(len(written), 256)])
				w.expands = true
			}
		}
	}
	read(word.Parts, false)
	bare := unquoted.String()
	braces := strings.Contains(bare, "{") && (strings.Contains(bare, ",") || strings.Contains(bare, ".."))
	w.globs = braces || strings.ContainsAny(bare, "*?") || strings.Contains(bare, "[") && strings.Contains(bare, "]")
	w.text = text.String()
	return w
}

func unescape(literal string, quoted bool) string {
	var out strings.Builder
	for i := 0; i < len(literal); i++ {
		if literal[i] == '\\' && i+1 < len(literal) && (!quoted || strings.IndexByte("\"\\$`", literal[i+1]) >= 0) {
			i++
		}
		out.WriteByte(literal[i])
	}
	return out.String()
}

func sourceOf(node syntax.Node, source string) string {
	end := min(node.End().Offset(), uint(len(source)))
	return source[min(node.Pos().Offset(), end):end]
}

// isPlainParameter accepts $name and ${name}. Other forms can assign, or evaluate a value as code.
func isPlainParameter(p *syntax.ParamExp) bool {
	return p.Param != nil && !p.Excl && p.Index == nil && p.Slice == nil && p.Repl == nil && p.Exp == nil
}

// isHarmlessRedirect accepts here-documents, copies of a descriptor, and output to nowhere.
func isHarmlessRedirect(redirect *syntax.Redirect, target shellWord) bool {
	if redirect.N != nil && !isDigits(redirect.N.Value) {
		return false
	}
	switch redirect.Op {
	case syntax.Hdoc, syntax.DashHdoc:
		return true
	case syntax.DplIn, syntax.DplOut:
		return target.literal() && (isDigits(target.text) || target.text == "-")
	default:
		return target.literal() && target.text == "/dev/null"
	}
}

func isDigits(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }

func wordTexts(words []shellWord) []string {
	texts := make([]string, len(words))
	for i, word := range words {
		texts[i] = word.text
	}
	return texts
}

func hasWord(words []shellWord, texts ...string) bool {
	return slices.ContainsFunc(words, func(w shellWord) bool { return slices.Contains(texts, w.text) })
}
