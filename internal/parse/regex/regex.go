// Package regex runs regular expressions that come from outside.
//
// Go's engine takes time in proportion to the text times the compiled pattern. But a{1000} compiles
// to a thousand instructions, so 4 KiB of pattern and one long line can take hours, and the engine
// cannot be interrupted. So a pattern's size is limited, and a long match can be stopped.
package regex

import (
	"fmt"
	"io"
	"regexp"
	"regexp/syntax"
	"strings"
)

const (
	// MaxBytes is the length of the longest pattern.
	MaxBytes = 16 << 10
	// MaxSize is the [Regexp.Size] of the largest pattern.
	MaxSize = 100_000

	// quickWork, instructions times bytes of text, takes a fraction of a second at worst.
	quickWork = 1 << 24
	// foldedRangeSize stands for the milliseconds that it takes to parse a wide range without
	// regard to case, which is done a character at a time.
	foldedRangeSize = 2000
	// unicodeClassSize stands for the hundreds of ranges of a class such as \pL.
	unicodeClassSize = 50
)

// ErrTooLarge is the error for a pattern over [MaxBytes] or [MaxSize].
var ErrTooLarge = fmt.Errorf("the pattern is over the limit of %d KiB, or of %d parts with its repeats written out", MaxBytes>>10, MaxSize)

// Regexp is a compiled pattern. It is safe for concurrent use.
type Regexp struct {
	compiled     *regexp.Regexp
	instructions int
	size         int
}

var (
	foldsCase = regexp.MustCompile(`\(\?[a-zA-Z]*i`)
	wideRange = regexp.MustCompile(`-(\\x\{|[^\x00-\x7f])`)
)

// Compile reads a pattern in RE2 syntax.
func Compile(pattern string) (*Regexp, error) {
	parsing := LeastSize(pattern)
	if len(pattern) > MaxBytes || parsing > MaxSize {
		return nil, ErrTooLarge
	}
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return nil, err
	}
	instructions := sizeOf(tree)
	if parsing+instructions > MaxSize {
		return nil, ErrTooLarge
	}
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	return &Regexp{compiled: compiled, instructions: instructions, size: parsing + instructions}, nil
}

// LeastSize is the part of a pattern's size that stands for the work of parsing it.
func LeastSize(pattern string) int {
	size := len(pattern) + unicodeClassSize*strings.Count(strings.ToLower(pattern), `\p`)
	if foldsCase.MatchString(pattern) {
		size += foldedRangeSize * len(wideRange.FindAllStringIndex(pattern, -1))
	}
	return size
}

// sizeOf estimates a tree's instructions. The parser limits its depth, and its repeats.
func sizeOf(tree *syntax.Regexp) int {
	size := 1
	if tree.Op == syntax.OpLiteral {
		size = len(tree.Rune)
	}
	if tree.Op == syntax.OpCharClass {
		size += len(tree.Rune) / 64
	}
	for _, part := range tree.Sub {
		size += sizeOf(part)
	}
	if tree.Op == syntax.OpRepeat {
		size *= max(tree.Min, tree.Max, 1)
	}
	return size
}

// Size is about the number of the pattern's parts, with its repeats written out.
func (r *Regexp) Size() int { return r.size }

// String returns the pattern.
func (r *Regexp) String() string { return r.compiled.String() }

// Index returns where the first match in text begins, or -1. It calls stop before it starts, and
// during a search that may be long, and gives up with the first error that stop returns.
func (r *Regexp) Index(text string, stop func() error) (int, error) {
	if err := stop(); err != nil {
		return -1, err
	}
	var match []int
	if len(text) <= quickWork/r.instructions {
		match = r.compiled.FindStringIndex(text)
	} else {
		reader := &stoppableReader{text: strings.NewReader(text), stop: stop}
		match = r.compiled.FindReaderIndex(reader)
		if reader.err != nil {
			return -1, reader.err
		}
	}
	if match == nil {
		return -1, nil
	}
	return match[0], nil
}

// stoppableReader ends its text early once stop returns an error.
type stoppableReader struct {
	text *strings.Reader
	stop func() error
	read int
	err  error
}

func (r *stoppableReader) ReadRune() (char rune, size int, err error) {
	r.read++
	if r.err == nil && r.read%64 == 0 {
		r.err = r.stop()
	}
	if r.err != nil {
		return 0, 0, io.EOF
	}
	return r.text.ReadRune()
}
