package policy

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	maxScriptBytes = 256 << 10
	maxStatements  = 2000
	// maxShellDepth limits commands within commands, as in `env sh -c 'eval …'`.
	maxShellDepth = 12
)

func shellSource(call Call) (string, error) {
	var args struct {
		Command string `json:"command"`
		CommandPlace
	}
	if err := json.Unmarshal(call.Arguments, &args); err != nil {
		return "", fmt.Errorf("invalid arguments: %w", err)
	}
	return args.Script(args.Command)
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
	// directories are those that the commands may enter, each once.
	directories []shellWord
	// intricate is set by constructs that can change what a command's words mean.
	intricate  bool
	statements int
	readBytes  int
	matched    map[string]bool // by pattern
	refusal    error
}

func (s *shellScript) read(source string, depth int) {
	if !s.charge(source) {
		return
	}
	file, err := parseShell(source, syntax.LangBash)
	if err != nil {
		s.refuse(fmt.Errorf("the command was not run, because it does not parse as shell: %w", err))
		return
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Stmt:
			if s.statements++; s.statements > maxStatements {
				s.refuse(fmt.Errorf("the command has more than %d statements; write it to a file", maxStatements))
			}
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
	if !s.charge("") {
		return
	}
	command.script = s
	s.commands = append(s.commands, command)
	s.noteDirectories(command)
	for _, words := range command.launches() {
		s.add(shellCommand{words: words, input: command.input}, depth+1)
	}
	switch inner, ok := command.interprets(); {
	case ok && inner.expands:
		s.add(shellCommand{words: []shellWord{inner}}, depth+1)
		// What is spelled out around the expansions still counts, if it parses.
		if _, err := parseShell(inner.text, syntax.LangBash); err == nil {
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
