package glob

import "slices"

// Match reports whether the pattern matches the whole of a path.
func (p *Pattern) Match(path string) bool { return p.run(path, false) }

// Covers reports whether the pattern matches a path, or a directory above it.
func (p *Pattern) Covers(path string) bool { return p.run(path, true) }

// thread is one way in which the pattern may match what has been read.
type thread struct {
	at int
	// afterDirs is set once ** has taken whole directories with their slashes. The slash that
	// follows it in the pattern is then passed over, and anything else ends the thread.
	afterDirs bool
}

// matcher holds the threads between two characters. Each is there once, which bounds the work.
type matcher struct {
	steps []step
	// waiting are the steps that may take the next character.
	waiting []int
	ended   bool
	// atName is set where a file's or a directory's name begins.
	atName bool

	position int
	// reached holds for each thread the last position at which it was seen.
	reached []int
	todo    []thread
}

func (p *Pattern) run(path string, orAbove bool) bool {
	m := matcher{steps: p.steps, atName: true, position: 1, reached: make([]int, 2*len(p.steps)+2), todo: []thread{{}}}
	m.settle()
	var before []int
	for _, char := range path + "/" {
		if orAbove && m.ended && m.position > 2 {
			return true
		}
		if len(m.waiting) == 0 {
			return false
		}
		before = append(before[:0], m.waiting...)
		m.waiting = m.waiting[:0]
		m.ended = false
		m.atName = char == '/'
		m.position++
		for _, at := range before {
			m.take(at, char)
		}
		m.settle()
	}
	return m.ended
}

// take gives a character to a step that waits for one.
func (m *matcher) take(at int, char rune) {
	s := &m.steps[at]
	switch {
	case s.op == opDirs && char != '/':
		m.waiting = append(m.waiting, at)
	case s.op == opDirs, s.op == opStar && char != '/':
		m.todo = append(m.todo, thread{at: at})
	case s.op == opAny && char != '/', s.op == opLiteral && char == s.literal, s.op == opClass && s.includes(char):
		m.todo = append(m.todo, thread{at: at + 1})
	}
}

func (s *step) includes(char rune) bool {
	listed := slices.ContainsFunc(s.ranges, func(r runeRange) bool { return r.low <= char && char <= r.high })
	return listed != s.negated
}

// settle follows the new threads until each waits for a character, or has ended.
func (m *matcher) settle() {
	for len(m.todo) > 0 {
		t := m.todo[len(m.todo)-1]
		m.todo = m.todo[:len(m.todo)-1]
		slot := 2 * t.at
		if t.afterDirs {
			slot++
		}
		if m.reached[slot] != m.position {
			m.reached[slot] = m.position
			m.follow(t)
		}
	}
}

func (m *matcher) follow(t thread) {
	if t.at == len(m.steps) {
		m.ended = true
		return
	}
	s := &m.steps[t.at]
	switch {
	case s.op == opFork:
		for _, target := range s.targets {
			m.todo = append(m.todo, thread{at: target, afterDirs: t.afterDirs})
		}
	case t.afterDirs:
		if s.op == opLiteral && s.literal == '/' {
			m.todo = append(m.todo, thread{at: t.at + 1})
		}
	case s.op == opDirs:
		if m.atName {
			m.waiting = append(m.waiting, t.at)
			m.todo = append(m.todo, thread{at: t.at + 1, afterDirs: true})
		}
	case s.op == opStar:
		m.waiting = append(m.waiting, t.at)
		m.todo = append(m.todo, thread{at: t.at + 1})
	default:
		m.waiting = append(m.waiting, t.at)
	}
}
