package policy_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

func TestWhatFollowsAnAttempt(t *testing.T) {
	asks := wire.CallToolOutput{Pending: &agent.Pending{ID: "p"}}
	givenUp := wire.Tries{Losses: 3, GiveUp: "the call was lost 3 times before it could take effect"}
	for name, c := range map[string]struct {
		end   wire.AttemptEnd
		tries wire.Tries
		want  wire.NextStep
	}{
		"a result is followed up": {
			want: wire.NextStep{Move: wire.MoveFollowUp},
		},
		"a result stands though the host is lost": {
			end:  wire.AttemptEnd{HostLost: true},
			want: wire.NextStep{Move: wire.MoveFollowUp},
		},
		"a question parks": {
			end:  wire.AttemptEnd{Output: asks},
			want: wire.NextStep{Move: wire.MovePark},
		},
		"nobody is asked once the host is lost": {
			end:  wire.AttemptEnd{Output: asks, HostLost: true},
			want: wire.NextStep{Move: wire.MoveEndRun},
		},
		"a stale attempt goes out again at no cost": {
			end:   wire.AttemptEnd{Output: wire.CallToolOutput{Lost: true, Stale: true}},
			tries: wire.Tries{Losses: 2},
			want:  wire.NextStep{Move: wire.MoveResend, Tries: wire.Tries{Losses: 2}},
		},
		"a loss is settled before anyone is asked": {
			end:  wire.AttemptEnd{Output: wire.CallToolOutput{Lost: true, Pending: asks.Pending}},
			want: wire.NextStep{Move: wire.MoveSettle, Tries: wire.Tries{Losses: 1}},
		},
		"the second loss leaves a try": {
			end:   wire.AttemptEnd{Failure: wire.FailureLost},
			tries: wire.Tries{Losses: 1},
			want:  wire.NextStep{Move: wire.MoveSettle, Tries: wire.Tries{Losses: 2}},
		},
		"the third loss is settled and given up": {
			end:   wire.AttemptEnd{Failure: wire.FailureLost},
			tries: wire.Tries{Losses: 2},
			want:  wire.NextStep{Move: wire.MoveSettle, Tries: givenUp},
		},
		"an outage pauses and uses up no try": {
			end:  wire.AttemptEnd{Failure: wire.FailureOutage},
			want: wire.NextStep{Move: wire.MoveSettle, Pause: time.Second},
		},
		"an outage does not revive a call that was given up": {
			end:   wire.AttemptEnd{Failure: wire.FailureOutage},
			tries: givenUp,
			want:  wire.NextStep{Move: wire.MoveSettle, Pause: time.Second, Tries: givenUp},
		},
		"a call that is handed back goes round for a minute": {
			end:   wire.AttemptEnd{Failure: wire.FailureHandedBack},
			tries: wire.Tries{HandedBack: 59 * time.Second},
			want:  wire.NextStep{Move: wire.MoveResend, Pause: time.Second, Tries: wire.Tries{HandedBack: time.Minute}},
		},
		"a call that is handed back after a minute ends the run": {
			end:   wire.AttemptEnd{Failure: wire.FailureHandedBack},
			tries: wire.Tries{HandedBack: time.Minute},
			want:  wire.NextStep{Move: wire.MoveEndRun, Tries: wire.Tries{HandedBack: time.Minute}},
		},
		"a fatal error ends the run": {
			end:  wire.AttemptEnd{Failure: wire.FailureFatal},
			want: wire.NextStep{Move: wire.MoveEndRun},
		},
		"a call on a lost host is settled before the run ends": {
			end:  wire.AttemptEnd{Failure: wire.FailureHostLost, HostLost: true},
			want: wire.NextStep{Move: wire.MoveSettleAndEndRun},
		},
		"a failure of no known kind counts as a loss": {
			end:  wire.AttemptEnd{Failure: 99},
			want: wire.NextStep{Move: wire.MoveSettle, Tries: wire.Tries{Losses: 1}},
		},
	} {
		if diff := cmp.Diff(c.want, policy.AfterAttempt(c.end, c.tries)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
