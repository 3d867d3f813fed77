// Package hook runs the operator's hooks, Go functions and commands alike, each within one
// deadline and its limits.
package hook

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/text"
)

const (
	defaultTimeout = time.Minute
	maxTimeout     = time.Hour
)

var (
	toolEvents = []agent.HookEvent{
		agent.HookPreToolUse, agent.HookPermissionRequest, agent.HookPostToolUse, agent.HookPostToolUseFailure,
	}
	events = append([]agent.HookEvent{
		agent.HookUserPromptSubmit, agent.HookPostToolBatch, agent.HookPreCompact, agent.HookPostCompact, agent.HookStop, agent.HookSubagentStop,
	}, toolEvents...)
)

// Set holds a worker's hooks. A nil Set has none.
type Set struct{ entries []entry }

type entry struct {
	Hook
	event   agent.HookEvent
	matcher *regexp.Regexp
	// written is the matcher as its author gave it.
	written string
}

// New checks the hooks. For each event the functions come first, then the commands, each in
// the order given.
func New(config Config, functions []agent.Hook) (*Set, error) {
	set := &Set{}
	if err := set.addFunctions(functions); err != nil {
		return nil, err
	}
	for _, event := range slices.Sorted(maps.Keys(config)) {
		if err := checkEvent(agent.HookEvent(event)); err != nil {
			return nil, fmt.Errorf("hooks: %w", err)
		}
		for i, group := range config[event] {
			if len(group.Hooks) == 0 {
				return nil, fmt.Errorf("hooks.%s[%d]: it lists no hooks", event, i)
			}
			for j, command := range group.Hooks {
				if err := set.addCommand(agent.HookEvent(event), group.Matcher, command); err != nil {
					return nil, fmt.Errorf("hooks.%s[%d].hooks[%d]: %w", event, i, j, err)
				}
			}
		}
	}
	return set, nil
}

func (s *Set) addFunctions(functions []agent.Hook) error {
	unnamed := map[string]int{}
	for i, f := range functions {
		name := f.Name
		if name == "" {
			place := text.Digest(f.Matcher)[:8]
			unnamed[string(f.Event)+place]++
			name = fmt.Sprintf("go-%s-%d", place, unnamed[string(f.Event)+place])
		}
		hook := Hook{
			Name:     string(f.Event) + "-" + name,
			Label:    name,
			ReadOnly: f.ReadOnly,
			Async:    f.Async,
			Timeout:  f.Timeout,
			limits:   withDefaults(f.Limits),
			run:      function(f.Run).run,
		}
		err := checkEvent(f.Event)
		switch {
		case err != nil:
		case f.Run == nil:
			err = errors.New("it has no Run function")
		case slices.ContainsFunc(s.entries, func(e entry) bool { return e.Name == hook.Name }):
			err = fmt.Errorf("the name %q is taken", name)
		default:
			err = s.add(f.Event, f.Matcher, hook)
		}
		if err != nil {
			return fmt.Errorf("hook function %d: %w", i, err)
		}
	}
	return nil
}

func (s *Set) addCommand(event agent.HookEvent, matcher string, c Command) error {
	if c.Type != "" && c.Type != "command" {
		return fmt.Errorf(`the type is %q, and only "command" is supported`, c.Type)
	}
	if strings.TrimSpace(c.Command) == "" {
		return errors.New("the command is empty")
	}
	identity := []string{c.Command}
	for _, name := range slices.Sorted(maps.Keys(c.Env)) {
		if name == "" || strings.Contains(name, "=") {
			return fmt.Errorf("env: %q is not a variable's name", name)
		}
		identity = append(identity, name+"="+c.Env[name])
	}
	limits := withDefaults(c.Limits)
	return s.add(event, matcher, Hook{
		Name:     string(event) + "-" + text.Digest(strings.Join(identity, "\x00"))[:12],
		Label:    text.Line(c.Command, 80),
		ReadOnly: c.ReadOnly,
		Async:    c.Async,
		Timeout:  time.Duration(min(c.Timeout, 2*maxTimeout.Seconds()) * float64(time.Second)),
		limits:   limits,
		run:      process{script: c.Command, env: identity[1:], maxOutput: limits.OutputBytes}.run,
	})
}

func (s *Set) add(event agent.HookEvent, matcher string, hook Hook) error {
	if hook.Timeout < 0 || hook.Timeout > maxTimeout {
		return fmt.Errorf("the timeout must be between 0 and %.0f seconds", maxTimeout.Seconds())
	}
	if err := checkLimits(hook.limits); err != nil {
		return err
	}
	if hook.Async && event == agent.HookPermissionRequest {
		// After its call, it would tell of a question that has been answered.
		hook.Async = false
		hook.Unheeded = true
	}
	hook.Timeout = cmp.Or(hook.Timeout, defaultTimeout)
	expression := matcher
	if matchesAll(matcher) || !hasSubject(event) {
		expression = ".*"
	}
	compiled, err := compileWhole(expression)
	if err != nil {
		return fmt.Errorf("matcher %q: %w", matcher, err)
	}
	s.entries = append(s.entries, entry{hook, event, compiled, matcher})
	return nil
}

func checkEvent(event agent.HookEvent) error {
	if !slices.Contains(events, event) {
		return fmt.Errorf("%q is not one of the events %v", event, events)
	}
	return nil
}

// Has reports whether any hook waits for the event.
func (s *Set) Has(event agent.HookEvent) bool {
	return s != nil && slices.ContainsFunc(s.entries, func(e entry) bool { return e.event == event })
}

// HasAsync reports whether any hook is async.
func (s *Set) HasAsync() bool {
	return s != nil && slices.ContainsFunc(s.entries, func(e entry) bool { return e.Async })
}

// Matching returns the hooks to run, whose names differ: a command that several matchers
// select runs once. For [agent.HookSubagentStop], tool is the role.
func (s *Set) Matching(event agent.HookEvent, tool string) []Hook {
	if s == nil {
		return nil
	}
	var hooks []Hook
	for _, e := range s.entries {
		if e.event != event || slices.ContainsFunc(hooks, func(h Hook) bool { return h.Name == e.Name }) {
			continue
		}
		if e.matcher.MatchString(tool) {
			hooks = append(hooks, e.Hook)
		} else if alias := e.aliasOf(tool); alias != "" {
			hooks = append(hooks, e.under(alias))
		}
	}
	return hooks
}
