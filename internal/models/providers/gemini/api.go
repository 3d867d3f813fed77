package gemini

import (
	"time"

	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/models/providers"
)

// API describes [Generate].
var API = providers.API{
	Name:               "gemini",
	New:                newGenerate,
	URL:                "https://generativelanguage.googleapis.com",
	URLVariable:        "GOOGLE_GEMINI_BASE_URL",
	KeyVariable:        "GEMINI_API_KEY",
	AddsVersion:        true,
	Clouds:             []providers.Cloud{providers.Vertex},
	Family:             "gemini",
	FamilyWindow:       1 << 20,
	TellsLimits:        true,
	Efforts:            []string{"minimal", "low", "medium", "high", "xhigh"},
	OwnedFields:        []string{"contents", "systemInstruction"},
	FirstByteTimeout:   10 * time.Minute, // It sends a call only once it is whole.
	Summarizes:         true,
	SeparatesReasoning: true,
	TextResults:        secondGeneration,
}

func newGenerate(s providers.Settings) provider.Model {
	return Generate{Headers: s.Headers, ExtraBody: s.ExtraBody, Vertex: s.Vertex}
}
