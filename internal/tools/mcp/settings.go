package mcp

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/text/suggest"
)

// checkRecovery reports what is wrong with idempotency_args and probes, as far as that shows
// without the server's list of tools.
func (s Server) checkRecovery() error {
	for _, tool := range slices.Sorted(maps.Keys(s.IdempotencyArgs)) {
		switch {
		case s.IdempotencyArgs[tool] == "":
			return fmt.Errorf("idempotency_args.%s names no argument", tool)
		case s.Classes[tool] == agent.ClassRead:
			return fmt.Errorf("idempotency_args.%s: classes makes the tool a read, which needs no key", tool)
		}
	}
	for _, tool := range slices.Sorted(maps.Keys(s.Probes)) {
		if err := s.checkProbe(tool); err != nil {
			return fmt.Errorf("probes.%s: %w", tool, err)
		}
	}
	return nil
}

func (s Server) checkProbe(tool string) error {
	probe := s.Probes[tool]
	used, err := probe.references()
	switch {
	case err != nil:
		return err
	case probe.Tool == "":
		return errors.New("tool must name the read that looks for the call's effect")
	case isAbsent(probe.Applied) || fitsAnyObject(probe.Applied):
		return errors.New("applied must say what the read's answer contains once the call has taken effect")
	case fitsAnyObject(probe.NeverApplied):
		return errors.New("never_applied is empty, and would fit any answer")
	case slices.Contains(used, keyReference) && s.IdempotencyArgs[tool] == "":
		return fmt.Errorf("it uses $key, which the server is not given; name the argument for it in idempotency_args.%s", tool)
	}
	return nil
}

func fitsAnyObject(template []byte) bool {
	value, _ := decode(template)
	fields, isObject := value.(map[string]any)
	return isObject && len(fields) == 0
}

// equip gives a server's tools their keys and probes. It refuses a setting that does not fit them,
// since its author counts on calls being recovered that would not be.
func (s Server) equip(server string, listed catalog) error {
	for _, tool := range slices.Sorted(maps.Keys(s.IdempotencyArgs)) {
		keyed, err := listed.find(server, tool)
		if err == nil {
			keyed.key, err = newKeyArgument(s.IdempotencyArgs[tool], keyed.Schema)
		}
		if err == nil {
			keyed.Schema, err = keyed.key.hide()
		}
		if err != nil {
			return fmt.Errorf("idempotency_args.%s: %w", tool, err)
		}
		listed[keyed.Name] = keyed
	}
	for _, tool := range slices.Sorted(maps.Keys(s.Probes)) {
		probed, err := listed.find(server, tool)
		if err == nil {
			probed.probe = new(s.Probes[tool])
			err = listed.checkProbe(server, probed)
		}
		if err != nil {
			return fmt.Errorf("probes.%s: %w", tool, err)
		}
		listed[probed.Name] = probed
	}
	return nil
}

// find returns a tool by the server's own name for it.
func (c catalog) find(server, tool string) (offer, error) {
	if found, ok := c[nameOf(server, tool)]; ok && found.original == tool {
		return found, nil
	}
	var others []string
	for _, other := range c {
		others = append(others, other.original)
	}
	slices.Sort(others)
	return offer{}, fmt.Errorf("the server has no tool %q; %s", tool, suggest.Instead(tool, others))
}

func (c catalog) checkProbe(server string, probed offer) error {
	reader, err := c.find(server, probed.probe.Tool)
	switch {
	case err != nil:
		return err
	case probed.Class == agent.ClassRead:
		return errors.New("the tool is a read, which needs no probe")
	case reader.Class != agent.ClassRead:
		return fmt.Errorf("%s is of class %s, and a probe must be a read; if it changes nothing, say so in classes", reader.original, reader.Class)
	}

	takes := parametersOf(reader.Schema)
	for _, name := range slices.Sorted(maps.Keys(probed.probe.Arguments)) {
		if _, ok := takes.Properties[name]; !ok {
			return fmt.Errorf("%s has no argument %q; it has: %s", reader.original, name, names(takes.Properties))
		}
	}
	for _, name := range takes.Required {
		if _, ok := probed.probe.Arguments[name]; !ok {
			return fmt.Errorf("%s requires the argument %q", reader.original, name)
		}
	}

	gives := parametersOf(probed.Schema)
	used, _ := probed.probe.references() // the settings have been checked
	for _, reference := range used {
		name, isArgument := strings.CutPrefix(reference, argumentReference)
		if _, ok := gives.Properties[name]; isArgument && !ok {
			return fmt.Errorf("%s is none of the arguments that the model gives: %s", reference, names(gives.Properties))
		}
	}
	return nil
}

// strayClasses returns the entries of classes that name no tool.
func (s Server) strayClasses(server string, listed catalog) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.Classes)), func(tool string) bool {
		return listed[nameOf(server, tool)].original == tool
	})
}

func names[V any](named map[string]V) string {
	return suggest.List(slices.Sorted(maps.Keys(named)))
}
