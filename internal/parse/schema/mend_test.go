package schema

import "testing"

const looseSchema = `{"type":"object","required":["path"],"properties":{
	"path":{"type":"string"},
	"count":{"type":"integer"},
	"ratio":{"type":"number"},
	"all":{"type":"boolean"},
	"owner":{"type":["string","null"]},
	"id":{"type":["string","integer"]},
	"size":{"anyOf":[{"const":"auto"},{"type":"integer"}]},
	"free":{},
	"env":{"type":"object","additionalProperties":{"type":"integer"}},
	"pair":{"type":"array","items":[{"type":"string"},{"type":"integer"}]},
	"children":{"type":"array","items":{"$ref":"#"}},
	"action":{"oneOf":[
		{"type":"object","additionalProperties":false,"properties":{"op":{"const":"say"},"what":{"type":"string"},"to":{"type":"string"}}},
		{"type":"object","additionalProperties":false,"properties":{"op":{"const":"wait"},"what":{"type":"integer"}}}]}}}`

func TestLooseArgumentsAreMended(t *testing.T) {
	v := mustCompile(t, looseSchema)
	for given, want := range map[string]string{
		`{"path":"a","count":null,"all":"null"}`:                       `{"path":"a"}`,
		`{"ratio":" 0.50", "path":"<7>", "all":"false"}`:               `{"ratio":0.50,"path":"<7>","all":false}`,
		`{"path":"a","count":2.0,"ratio":2.0,"id":1e3}`:                `{"path":"a","count":2,"ratio":2.0,"id":1000}`,
		`{"path":"a","count":"12345678901234567890123.0"}`:             `{"path":"a","count":12345678901234567890123}`,
		`{"path":"a","size":"3","id":"3","free":"3"}`:                  `{"path":"a","size":3,"id":"3","free":"3"}`,
		`{"path":"a","env":{"n":"1"},"pair":["1","1"]}`:                `{"path":"a","env":{"n":1},"pair":["1",1]}`,
		`{"path":"a","path":"a"}`:                                      `{"path":"a"}`,
		`"{\"path\":\"a\"}"`:                                           `{"path":"a"}`,
		`{"path":"a","action":{"op":"wait","what":"5"}}`:               `{"path":"a","action":{"op":"wait","what":5}}`,
		`{"path":"a","action":{"op":"wait","to":null}}`:                `{"path":"a","action":{"op":"wait"}}`,
		`{"path":"a","children":"[{\"path\":\"1\",\"count\":\"1\"}]"}`: `{"path":"a","children":[{"path":"1","count":1}]}`,
	} {
		if got := string(v.Mend([]byte(given))); got != want {
			t.Errorf("%s\ngot  %s\nwant %s", given, got, want)
		}
	}
}

func TestValidArgumentsStayByteForByte(t *testing.T) {
	v := mustCompile(t, looseSchema)
	for _, given := range []string{
		` { "path" : "\u0061", "owner": null, "free": null, "ratio": 1e2 } `,
		`{"path":"null","owner":"null","id":"7","free":2.0}`,
		`{"path":"[1]","action":{"op":"say","what":"5"}}`,
		`{"path":"a","action":{"what":"5"}}`,
	} {
		if got := v.Mend([]byte(given)); string(got) != given || v.Check(got) != nil {
			t.Errorf("%s became %s: %v", given, got, v.Check(got))
		}
	}
}

func TestUncertainArgumentsAreLeftToBeRefused(t *testing.T) {
	v := mustCompile(t, looseSchema)
	for _, given := range []string{
		``,
		`{"path":null}`,
		`{"path":7}`,
		`{"count":"1"}`,
		`{"path":"a","count":2.5}`,
		`{"path":"a","count":"010"}`,
		`{"path":"a","count":""}`,
		`{"path":"a","count":"1e999999999"}`,
		`{"path":"a","all":"yes"}`,
		`{"path":"a","all":1}`,
		`{"path":"a","pair":"x"}`,
		`{"path":"a","children":[null]}`,
		`{"path":"a","env":{"n":null}}`,
		`{"path":"a","path":"b"}`,
		`{"path":"a","Path":"b"}`,
		`{"path":"a","children":"[{\"path\":\"a\",\"path\":\"b\"}]"}`,
	} {
		if got := v.Mend([]byte(given)); string(got) != given || v.Check(got) == nil {
			t.Errorf("%s became %s: %v", given, got, v.Check(got))
		}
	}
}
