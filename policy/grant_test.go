package policy_test

import (
	"encoding/json"
	"testing"

	"github.com/reckon/reckon/policy"
)

func TestDecisiveGrantIsTheOneThatLiftedTheAsk(t *testing.T) {
	call := policy.Call{Tool: "run_command", Arguments: json.RawMessage(`{"command": "make && git push"}`)}
	asks := []string{"run_command(make)", "run_command(git push)"}
	for _, c := range []struct {
		ask, granted []string
		want         string
	}{
		{asks, nil, ""},
		{asks, asks[:1], ""},
		{asks, []string{asks[0], "write_file", asks[1], "*"}, asks[1]},
		{asks, []string{"*", asks[1]}, "*"},
		{nil, []string{"*"}, ""},
	} {
		authority := policy.Authority{Tools: []string{call.Tool}, Rules: policy.Rules{Ask: c.ask}, Granted: c.granted}
		if got := policy.DecisiveGrant(authority, call); got != c.want {
			t.Errorf("with the asks %q and the grants %q it is %q, want %q", c.ask, c.granted, got, c.want)
		}
	}
}
