package a2a

import (
	"errors"
	"testing"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/reckon/reckon/agent"
)

func TestErrorFromAnAgentThatHasBegunIsUnknown(t *testing.T) {
	for _, protocol := range []sdk.TransportProtocol{sdk.TransportProtocolJSONRPC, sdk.TransportProtocolHTTPJSON} {
		for _, failure := range []error{sdk.ErrInvalidParams, sdk.ErrTaskNotFound, sdk.ErrUnsupportedOperation, sdk.ErrUnauthenticated, sdk.ErrUnauthorized} {
			p := newPeer(t, protocol)
			p.failure = failure
			send := p.tool(t)
			_, err := do(t.Context(), send, `{"message":"paint"}`)
			if err == nil || errors.Is(err, agent.ErrRejected) || errors.Is(err, agent.ErrFailed) || p.sends.Load() != 1 {
				t.Errorf("%s, %v: got %v after %d sends", protocol, failure, err, p.sends.Load())
			}
		}
	}
}
