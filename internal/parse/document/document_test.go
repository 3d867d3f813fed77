package document

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/reckon/reckon/agent"
)

func TestFilesReadAlikeHoweverTheyAreSaved(t *testing.T) {
	for _, clean := range []string{"a: |\n  é\n\nb: 1\n", `{"a":"é\n","b":1}`} {
		windows := strings.ReplaceAll(clean, "\n", "\r\n")
		little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
		big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(clean)
		for _, saved := range []string{clean, windows, "\ufeff" + windows, little, big} {
			if got, err := JSON([]byte(saved)); string(got) != `{"a":"é\n","b":1}` {
				t.Errorf("%q: got %s, %v", saved, got, err)
			}
		}
	}
}

func TestValuesKeepTheirMeaning(t *testing.T) {
	for in, want := range map[string]string{
		"":                                   `{}`,
		"# nothing\n":                        `{}`,
		"{y: no, 1: 2027-01-01, z: []}\n---": `{"1":"2027-01-01","y":"no","z":[]}`,
		"a: &a {k: 1}\nb: {<<: *a}":          `{"a":{"k":1},"b":{"k":1}}`,
		`{"a":"\ud83d\ude00\/"}`:             `{"a":"\ud83d\ude00\/"}`,
	} {
		if got, err := JSON([]byte(in)); string(got) != want {
			t.Errorf("%q: got %s, %v", in, got, err)
		}
	}
}

type settings struct {
	Name   string `json:"name"`
	Models map[string]struct {
		Window  int            `json:"window"`
		Timeout agent.Duration `json:"timeout"`
		Args    []string       `json:"args"`
	} `json:"models"`
}

func TestErrorsNameTheirCause(t *testing.T) {
	for in, want := range map[string]string{
		"name: a\nname: b":             `"name" already defined`,
		`{"name":"a","name":"b"}`:      `duplicate field "name"`,
		"name: a\n---\nname: b":        "more than one",
		"name: caf\xe9":                "not UTF-8",
		"name: [":                      "line 1",
		"- a":                          "expected keys and values, found array",
		"Name: a":                      "Name: unknown key",
		"models: {m: {windw: 1}}":      "models.m.windw: unknown key",
		"models: {m: {window: big}}":   "models.m.window: expected a whole number, found string",
		"models: {m: {args: [a, 2]}}":  "models.m.args[1]: expected a string, found number",
		"models: {m: {timeout: 5}}":    "models.m.timeout: expected a string, found number",
		"models: {m: {timeout: soon}}": `models.m.timeout: "soon" is not a duration`,
		"name: ${NO_SUCH_VARIABLE}":    "name: the environment variable NO_SUCH_VARIABLE is not set",
		"name: ${oops":                 "name: ${ must begin",
		strings.Repeat("#", MaxSize+1): "1 MiB",
		"a: &a [*a]":                   "contains itself",
		"a: &a " + strings.Repeat("x", 1e5) + "\nb: [" + strings.Repeat("*a,", 50) + "]": "aliases",
	} {
		if err := Config([]byte(in), new(settings)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %s", in, err, want)
		}
	}
}

func TestVariableStaysText(t *testing.T) {
	t.Setenv("EMPTY", "")
	rapid.Check(t, func(r *rapid.T) {
		value := rapid.StringMatching(`[a"\n:{}$#\\]{0,12}`).Draw(r, "value")
		t.Setenv("VALUE", value)
		var got settings
		err := Config([]byte("# ${IN_A_COMMENT}\nname: ${VALUE}|${EMPTY}|${EMPTY:-d}|${UNSET_ONE:-}|$${VALUE}|$VALUE"), &got)
		if want := value + "||d||${VALUE}|$VALUE"; err != nil || got.Name != want {
			r.Fatalf("got %q, %v; want %q", got.Name, err, want)
		}
	})
}
