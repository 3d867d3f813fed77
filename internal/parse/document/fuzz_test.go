package document

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"

	"github.com/reckon/reckon/internal/parse/plainjson"
)

func manyKeys(count int) string {
	var lines strings.Builder
	for i := range count {
		fmt.Fprintf(&lines, " k%x: a\n", i)
	}
	return lines.String()
}

func TestManyKeysAreRead(t *testing.T) {
	var got struct {
		Keys map[string]string `json:"keys"`
	}
	if err := Decode([]byte("keys:\n"+manyKeys(90_000)), &got); err != nil || len(got.Keys) != 90_000 {
		t.Errorf("%d keys, %v", len(got.Keys), err)
	}
}

func TestCostlyFilesAreRefused(t *testing.T) {
	laughs := "a0: &a0 [x, x]\n"
	for i := range 60 {
		laughs += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for in, want := range map[string]string{
		laughs: "aliases",
		strings.Repeat("[", 5000) + strings.Repeat("]", 5000): "256 levels",
		strings.Repeat("- ", 5000) + "a":                      "256 levels",
		strings.Repeat("{a: ", 200_000):                       "max depth",
		"name: a\n---\n" + manyKeys(90_000):                   "more than one",
		`{"models":{"` + strings.Repeat("x", 400_000) + `":{"args":[` + strings.Repeat(`"",`, 100_000) + `1]}}}`: "expected a string",
	} {
		if err := Config([]byte(in), new(settings)); err == nil || !strings.Contains(err.Error(), want) || len(err.Error()) > 1000 {
			t.Errorf("%.40q: got %.200v, want %s", in, err, want)
		}
	}
}

func TestMarkupInYAMLKeepsItsSize(t *testing.T) {
	if got, err := JSON([]byte("a: <b>&")); string(got) != `{"a":"<b>&"}` {
		t.Errorf("got %s, %v", got, err)
	}
}

// onlyPlainKeys reports whether the library's own conversion is sure to give what JSON can hold.
func onlyPlainKeys(node *yaml.Node) bool {
	for i, child := range node.Content {
		isKey := node.Kind == yaml.MappingNode && i%2 == 0
		plainKey := child.Kind == yaml.ScalarNode && (child.ShortTag() == "!!str" || child.ShortTag() == "!!merge")
		if isKey && !plainKey || child.Tag == "!!timestamp" || !onlyPlainKeys(child) {
			return false
		}
	}
	return true
}

func FuzzJSON(f *testing.F) {
	for _, seed := range []string{"a: &a {k: 1, l: 2}\nb: {<<: [*a, {m: ~}], k: 0x1f}", "- |\n  é\n- !!binary aGk=\n- 1e3", "a: &a [*a]", `{"a":[1]}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		converted, err := JSON(file)
		if err != nil {
			return
		}
		if !json.Valid(converted) || plainjson.Depth(converted) > maxDepth {
			t.Fatalf("%q gives %q", file, converted)
		}
		content, _ := Text(file)
		var node yaml.Node
		var want, got any
		if json.Valid([]byte(content)) || yaml.Unmarshal([]byte(content), &node) != nil || !onlyPlainKeys(&node) || node.Decode(&want) != nil || want == nil {
			return
		}
		encoded, err := json.Marshal(want)
		if err != nil {
			return
		}
		want = nil
		if json.Unmarshal(encoded, &want) != nil || json.Unmarshal(converted, &got) != nil || !cmp.Equal(got, want) {
			t.Fatalf("%q gives %s, and the library %s", file, converted, encoded)
		}
	})
}

func FuzzConfig(f *testing.F) {
	for _, seed := range []string{"name: ${UNSET:-a}$${b}\nmodels: {m: {window: 1, timeout: 5s, args: [a]}}", "models: {m: {args: [a, 2]}}"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		var expanded, literal settings
		err := Config(file, &expanded)
		content, _ := JSON(file)
		if strings.Contains(string(plainjson.Unescape(content)), "${") {
			return
		}
		if other := Decode(file, &literal); (err == nil) != (other == nil) || err == nil && !cmp.Equal(expanded, literal) {
			t.Fatalf("%q has no variables, and gives %+v (%v) but also %+v (%v)", file, expanded, err, literal, other)
		}
	})
}
