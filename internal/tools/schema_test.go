package tools

import "testing"

func TestDefinedSchemasHaveOneTypeAndProperties(t *testing.T) {
	type arguments struct {
		Rows [][]*int `json:"rows,omitempty"`
	}
	for got, want := range map[string]string{
		string(Define[struct{}]("", "").Schema):  `{"type":"object","properties":{},"additionalProperties":false}`,
		string(Define[arguments]("", "").Schema): `{"type":"object","properties":{"rows":{"type":"array","items":{"type":"array","items":{"type":"integer"}}}},"additionalProperties":false}`,
	} {
		if got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
