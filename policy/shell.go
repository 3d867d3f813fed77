package policy

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	maxScriptBytes = 256 << 10
	// maxShellDepth limits commands within commands, as in `env sh -c 'eval …'`.
	maxShellDepth = 12
)

func shellSource(call Call) (string, error) {
	var args struct {
		Command string `json:"command"`
	}
	if err := json.Unmarshal(call.Arguments, &args); err != nil {
		return "", fmt.Errorf("invalid arguments: %w", err)
	}
	return args.Command, nil
}

func shellSubjects(call Call) ([]subject, error) {
	source, err := shellSource(call)
	if err != nil {
		return nil, err
	}
	if len(source) > maxScriptBytes {
		return nil, fmt.Errorf("the command has %d bytes, and the limit is %d; write it to a file", len(source), maxScriptBytes)
	}
	script := shellScript{source: strings.TrimSpace(source)}
	if script.read(source, 0); script.refusal != nil {
		return nil, script.refusal
	}
	if len(script.commands) == 0 {
		script.add(shellCommand{}, 0)
	}
	subjects := make([]subject, len(script.commands))
	for i, command := range script.commands {
		subjects[i] = command
	}
	return subjects, nil
}

// shellScript gathers every command that a script could run, wherever it stands.
type shellScript struct {
	source   string
	commands []shellCommand
	// intricate is set by constructs that can change what a command's words mean.
	intricate bool
	refusal   error
}

func (s *shellScript) read(source string, depth int) {
	file, err := syntax.NewParser().Parse(strings.NewReader(source), "")
	if err != nil {
		s.refuse(fmt.Errorf("the command was not run, because it does not parse as shell: %w", err))
		return
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Stmt:
			s.statement(node, source, depth)
		case *syntax.FuncDecl:
			s.intricate = true
			if isForkBomb(node) {
				s.refuse(errors.New("a built-in rule denies a function that forks itself"))
			}
		case *syntax.ParamExp:
			s.intricate = s.intricate || !isPlainParameter(node)
		case *syntax.DeclClause, *syntax.ForClause, *syntax.LetClause, *syntax.ArithmCmd, *syntax.ArithmExp,
			*syntax.TestClause, *syntax.CoprocClause, *syntax.ExtGlob:
			s.intricate = true
		}
		return s.refusal == nil
	})
}

func (s *shellScript) statement(stmt *syntax.Stmt, source string, depth int) {
	var command shellCommand
	for _, redirect := range stmt.Redirs {
		target := readWord(redirect.Word, source)
		switch {
		case redirect.Hdoc != nil:
			command.input = sourceOf(redirect.Hdoc, source)
			command.input = strings.TrimSuffix(command.input, target.text)
		case redirect.Op == syntax.WordHdoc:
			command.input = target.text
		case redirect.Op == syntax.RdrIn:
			s.add(shellCommand{words: []shellWord{{text: "<"}, target}}, depth)
		case !isHarmlessRedirect(redirect, target):
			s.add(shellCommand{words: []shellWord{{text: ">"}, target}}, depth)
		}
	}
	if call, ok := stmt.Cmd.(*syntax.CallExpr); ok {
		for _, assign := range call.Assigns {
			command.env = append(command.env, sourceOf(assign, source))
		}
		for _, word := range call.Args {
			command.words = append(command.words, readWord(word, source))
		}
		s.add(command, depth)
	}
}

// add records a command, and those that it runs in turn.
func (s *shellScript) add(command shellCommand, depth int) {
	if depth > maxShellDepth {
		s.refuse(fmt.Errorf("the command nests more than %d others", maxShellDepth))
	} else if harm := command.harm(); harm != "" {
		s.refuse(errors.New("a built-in rule denies " + harm))
	}
	if s.refusal != nil {
		return
	}
	command.script = s
	s.commands = append(s.commands, command)
	for _, words := range command.launches() {
		s.add(shellCommand{words: words, input: command.input}, depth+1)
	}
	switch inner, ok := command.interprets(); {
	case ok && inner.expands:
		s.add(shellCommand{words: []shellWord{inner}}, depth+1)
		// What is spelled out around the expansions still counts, if it parses.
		if _, err := syntax.NewParser().Parse(strings.NewReader(inner.text), ""); err == nil {
			s.read(inner.text, depth+1)
		}
	case ok:
		s.read(inner.text, depth+1)
	}
}

func (s *shellScript) refuse(err error) {
	if s.refusal == nil {
		s.refusal = err
	}
}

// shellWord is a word with its quotes removed, and its expansions left as written.
type shellWord struct {
	text string
	// expands marks a word that depends on a variable or a command, and globs one that the
	// shell may turn into several.
	expands, globs bool
}

func (w shellWord) literal() bool { return !w.expands && !w.globs }

func readWord(word *syntax.Word, source string) shellWord {
	var w shellWord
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
