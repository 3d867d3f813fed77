package anthropic

import (
	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/models/providers"
)

const ownHost = "api.anthropic.com"

// API describes [Messages].
var API = providers.API{
	Name:                  "anthropic",
	New:                   newMessages,
	URL:                   "https://" + ownHost,
	URLVariable:           "ANTHROPIC_BASE_URL",
	KeyVariable:           "ANTHROPIC_API_KEY",
	AddsVersion:           true,
	Clouds:                []providers.Cloud{providers.Bedrock, providers.Vertex},
	Family:                "claude",
	FamilyWindow:          200_000,
	TellsLimits:           true,
	ImitatorsListAsOpenAI: true, // llama.cpp and vLLM do.
	Efforts:               []string{"low", "medium", "high", "xhigh", "max"},
	OwnedFields:           []string{"system"},
	PlainCallIDs:          true,
	Fetches:               func(_ string, inCloud bool) bool { return !inCloud },
}

func newMessages(s providers.Settings) provider.Model {
	return Messages{Headers: s.Headers, ExtraBody: s.ExtraBody, EagerCalls: s.Host == ownHost, Bedrock: s.Bedrock, Vertex: s.Vertex}
}
