package openai

import (
	"strings"
	"time"

	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/models/media"
	"github.com/reckon/reckon/internal/models/providers"
)

const (
	defaultURL     = "https://api.openai.com/v1"
	urlVariable    = "OPENAI_BASE_URL"
	keyVariable    = "OPENAI_API_KEY"
	openRouterHost = "openrouter.ai"
)

var efforts = []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}

// ChatAPI describes [Chat].
var ChatAPI = providers.API{
	Name:              "chat",
	New:               newChat,
	URL:               defaultURL,
	URLVariable:       urlVariable,
	KeyVariable:       keyVariable,
	Clouds:            []providers.Cloud{providers.Azure},
	Efforts:           efforts,
	IdleTimeout:       3 * time.Minute, // The other APIs think in silence.
	ServesPlainModels: true,
	TextResults:       everyModel,
	Fetches:           func(mediaType string, _ bool) bool { return mediaType != media.PDF },
}

// ResponsesAPI describes [Responses].
var ResponsesAPI = providers.API{
	Name:        "responses",
	New:         func(s providers.Settings) provider.Model { return Responses{Endpoint: newEndpoint(s)} },
	URL:         defaultURL,
	URLVariable: urlVariable,
	KeyVariable: keyVariable,
	Clouds:      []providers.Cloud{providers.Azure},
	Efforts:     efforts,
	Summarizes:  true,
	TextResults: everyModel,
}

func everyModel(string) bool { return true }

func newChat(s providers.Settings) provider.Model {
	return Chat{
		Endpoint:       newEndpoint(s),
		MaxTokensField: s.MaxTokensField,
		TakesCacheKey:  s.AtOpenAI && s.AzureVersion == "",
		MarksCache:     s.Host == openRouterHost && strings.HasPrefix(s.Model, "anthropic/"),
	}
}

func newEndpoint(s providers.Settings) Endpoint {
	return Endpoint{Headers: s.Headers, ExtraBody: s.ExtraBody, KeyHeader: s.AzureKey, AzureVersion: s.AzureVersion}
}
