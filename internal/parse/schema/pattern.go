package schema

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/reckon/reckon/internal/parse/regex"
)

// maxPatternSize limits the sum of the sizes of a schema's different patterns.
const maxPatternSize = 5 * regex.MaxSize

var errPatternsTooLarge = fmt.Errorf("its patterns have more than %d parts with their repeats written out", maxPatternSize)

// escape finds the escapes of a regular expression. Go writes \u00e9 as \x{00e9}.
var escape = regexp.MustCompile(`(?s)\\(?:u([0-9a-fA-F]{4})|u\{([0-9a-fA-F]+)\}|.)`)

// pattern returns nil for a regular expression that Go's engine cannot run.
func (t *translator) pattern(source string) *value {
	rewritten := escape.ReplaceAllStringFunc(source, func(found string) string {
		groups := escape.FindStringSubmatch(found)
		if code := groups[1] + groups[2]; code != "" {
			return `\x{` + code + `}`
		}
		return found
	})
	if t.patterns[rewritten] != nil {
		return newString(rewritten)
	}
	if t.patternSize > maxPatternSize {
		return nil
	}
	compiled, err := regex.Compile(rewritten)
	switch {
	case errors.Is(err, regex.ErrTooLarge):
		t.patternSize += regex.MaxSize
		t.skip("pattern", newString(source), "is too large: "+err.Error())
		return nil
	case err != nil:
		// Reading it up to the fault took time too.
		t.patternSize += regex.LeastSize(rewritten)
		t.skip("pattern", newString(source), "is not in RE2 syntax, which has no lookarounds or backreferences")
		return nil
	}
	t.patternSize += compiled.Size()
	t.patterns[rewritten] = compiled
	return newString(rewritten)
}

// meteredPattern is a pattern whose matching the meter can stop.
type meteredPattern struct {
	*regex.Regexp
	meter *meter
}

func (p meteredPattern) MatchString(text string) bool {
	at, _ := p.Index(text, func() error {
		p.meter.tick()
		return nil
	})
	return at >= 0
}

// patternEngine gives the library the patterns that the translator has compiled.
func patternEngine(patterns map[string]*regex.Regexp, m *meter) jsonschema.RegexpEngine {
	return func(source string) (jsonschema.Regexp, error) {
		compiled := patterns[source]
		if compiled == nil {
			return nil, fmt.Errorf("the pattern %q was not translated", source)
		}
		return meteredPattern{Regexp: compiled, meter: m}, nil
	}
}
