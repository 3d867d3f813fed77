package plainjson

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
)

func decode(t *testing.T, data []byte) (value any) {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		t.Fatalf("%q: %v", data, err)
	}
	return value
}

func TestEveryLanguagesEscapesMeasureAlike(t *testing.T) {
	const plain = `"<é😀\"\u0001\\u003c"`
	for _, written := range []string{plain, `"\u003C\u00e9\ud83d\ude00\"\u0001\\u003c"`} {
		if got := Unescape([]byte(written)); string(got) != plain {
			t.Errorf("%s became %s", written, got)
		}
	}
}

func FuzzUnescape(f *testing.F) {
	for _, seed := range []string{`{"\u003c":["\u0022\u005c\ud83d\ude00\ud83d"]}`, `"\\u003c"`, `\u0031`, `"\u0\u00303c"`, `"\`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		plain := Unescape(data)
		if len(plain) > len(data) || json.Valid(plain) != json.Valid(data) {
			t.Fatalf("%q became %q", data, plain)
		}
		if json.Valid(data) && utf8.Valid(data) && !cmp.Equal(decode(t, plain), decode(t, data)) {
			t.Fatalf("%q means something else than %q", plain, data)
		}
	})
}

func FuzzPrune(f *testing.F) {
	for _, seed := range []string{`{"a":[1,{"b":"]}\"["}],"c":2}`, `[[[[[]]]],{"[":{"a":{}}}]`, strings.Repeat("[", 50)} {
		f.Add([]byte(seed), uint8(2))
	}
	f.Fuzz(func(t *testing.T, data []byte, limit uint8) {
		kept, err := io.ReadAll(iotest.OneByteReader(Prune(bytes.NewReader(data), int(limit))))
		switch {
		case err != nil:
			t.Fatal(err)
		case Depth(data) <= int(limit) && !bytes.Equal(kept, data):
			t.Fatalf("%q is within the limit, and became %q", data, kept)
		case json.Valid(data) && (!json.Valid(kept) || Depth(kept) > int(limit)):
			t.Fatalf("%q became %q", data, kept)
		}
	})
}

func TestPruneGivesUpOnAMessageThatDropsTooMuch(t *testing.T) {
	half := "[" + strings.Repeat(" ", 9<<20) + "]"
	for name, c := range map[string]struct {
		stream string
		fails  bool
	}{
		"never closed":    {"[[" + strings.Repeat(" ", 17<<20), true},
		"in two parts":    {"[" + half + "," + half + "]", true},
		"in two messages": {"[" + half + "]\n[" + half + "]", false},
	} {
		_, err := io.ReadAll(Prune(strings.NewReader(c.stream), 1))
		if (err != nil) != c.fails {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
