// Package glob matches paths against patterns with *, **, ?, [a-z] and {a,b}, in time that is at
// most the pattern's length times the path's. A matcher that tries the alternatives one by one
// takes time that is exponential in the number of {} groups; this one follows all of them at once.
package glob

import (
	"errors"
	"strings"
	"unicode/utf8"
)

var errUnclosed = errors.New("a [ or { is not closed, a } is not opened, or a \\ ends the pattern")

// Pattern is a compiled glob. It is safe for concurrent use.
type Pattern struct {
	// steps match the pattern and then a slash. With a slash after the path too, every name ends
	// alike, and a final ** needs no rule of its own.
	steps []step
}

type operation int

const (
	opLiteral operation = iota
	opClass
	opAny  // ?
	opStar // *
	opDirs // ** as a whole part of the path: any number of directories
	opFork // goes on at each of its targets, and takes no character
)

type step struct {
	op      operation
	literal rune
	ranges  []runeRange
	negated bool
	targets []int
}

type runeRange struct{ low, high rune }

// group is a { that is not closed yet.
type group struct {
	fork int
	// exits end each alternative but the last, and will lead to what follows the group.
	exits []int
}

// Compile reads a pattern. Outside a whole part of the path, ** is the same as *.
func Compile(pattern string) (*Pattern, error) {
	p := &Pattern{}
	var open []group
	for rest := pattern; rest != ""; {
		char, size := utf8.DecodeRuneInString(rest)
		rest = rest[size:]
		var err error
		switch {
		case char == '*':
			after := strings.TrimLeft(rest, "*")
			p.addStars(1 + len(rest) - len(after))
			rest = after
		case char == '?':
			p.add(step{op: opAny})
		case char == '[':
			rest, err = p.addClass(rest)
		case char == '{':
			fork := p.add(step{op: opFork, targets: []int{len(p.steps) + 1}})
			open = append(open, group{fork: fork})
		case char == ',' && len(open) > 0:
			inner := &open[len(open)-1]
			inner.exits = append(inner.exits, p.add(step{op: opFork}))
			p.leadHere(inner.fork)
		case char == '}' && len(open) > 0:
			p.leadHere(open[len(open)-1].exits...)
			open = open[:len(open)-1]
		case char == '}', char == '\\' && rest == "":
			err = errUnclosed
		case char == '\\':
			char, size = utf8.DecodeRuneInString(rest)
			rest = rest[size:]
			p.add(step{op: opLiteral, literal: char})
		default:
			p.add(step{op: opLiteral, literal: char})
		}
		if err != nil {
			return nil, err
		}
	}
	if len(open) > 0 {
		return nil, errUnclosed
	}
	p.add(step{op: opLiteral, literal: '/'})
	return p, nil
}

// add returns the place of the new step.
func (p *Pattern) add(s step) int {
	p.steps = append(p.steps, s)
	return len(p.steps) - 1
}

// leadHere makes the next step a target of each fork.
func (p *Pattern) leadHere(forks ...int) {
	for _, fork := range forks {
		p.steps[fork].targets = append(p.steps[fork].targets, len(p.steps))
	}
}

// addStars offers both meanings of **, since what stands beside it may depend on an alternative.
func (p *Pattern) addStars(count int) {
	if count != 2 {
		p.add(step{op: opStar})
		return
	}
	choice := p.add(step{op: opFork, targets: []int{len(p.steps) + 1}})
	p.add(step{op: opStar})
	exit := p.add(step{op: opFork})
	p.leadHere(choice)
	p.add(step{op: opDirs})
	p.leadHere(exit)
}

// addClass reads what follows a [, and returns what follows its ].
func (p *Pattern) addClass(text string) (rest string, err error) {
	class := step{op: opClass}
	if strings.HasPrefix(text, "!") || strings.HasPrefix(text, "^") {
		class.negated = true
		text = text[1:]
	}
	// A ] that comes first is a member.
	for len(class.ranges) == 0 || !strings.HasPrefix(text, "]") {
		if text == "" {
			return "", errUnclosed
		}
		var member runeRange
		member.low, text = classMember(text)
		member.high = member.low
		if len(text) > 1 && text[0] == '-' && text[1] != ']' {
			member.high, text = classMember(text[1:])
		}
		class.ranges = append(class.ranges, member)
	}
	p.add(class)
	return text[1:], nil
}

func classMember(text string) (member rune, rest string) {
	text = strings.TrimPrefix(text, `\`)
	member, size := utf8.DecodeRuneInString(text)
	return member, text[size:]
}
