// Package providers describes a built-in model API. The packages below it each speak one.
//
// To add an API:
//
//  1. Write a package beside gemini, with a type that implements [provider.Model] and a
//     variable of type [API] that describes it. Send its requests through package transport,
//     which classes failures and knows whether a lost request may have been billed.
//  2. Add that variable to the table in internal/models/llm/apis.go.
//
// A worker's author needs neither step, and gives a [provider.Model] to the worker instead.
package providers

import (
	"context"
	"net/url"
	"time"

	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/models/providers/cloud"
	"github.com/reckon/reckon/internal/models/providers/transport"
)

// API is all that package llm knows of one API. Name and New are required. Each other field's
// zero value is what is assumed of an API that a worker's author added.
type API struct {
	// Name is what a profile's api says, in lower case.
	Name string
	// New makes no request. Its model may also implement [Catalog].
	New func(Settings) provider.Model

	// URL is where the API is served unless a profile says otherwise. There it needs a key.
	URL string
	// URLVariable and KeyVariable are the environment variables that the provider's own SDKs read.
	URLVariable string
	KeyVariable string
	// AddsVersion is set if New's model adds /v1 or the like, so that a base URL must lose it.
	AddsVersion bool
	// Clouds are those that serve the API too.
	Clouds []Cloud

	// Family begins the ids of the provider's own models, as "claude" does. A profile that names
	// such a model and no endpoint gets this API, and so does a model written as "Name:id".
	Family string
	// FamilyWindow is the context window of those models, until the endpoint says.
	FamilyWindow int
	// TellsLimits is set if every endpoint can be expected to give a model's limits.
	TellsLimits bool
	// ImitatorsListAsOpenAI is set if other servers that speak the API describe their models
	// only in OpenAI's way.
	ImitatorsListAsOpenAI bool

	// Efforts are the levels that the API knows. Nil allows any.
	Efforts []string
	// OwnedFields are the fields that extra_body may not set, besides the usual ones.
	OwnedFields []string
	// FirstByteTimeout and IdleTimeout are a profile's defaults. Zero means 5 and 10 minutes.
	FirstByteTimeout time.Duration
	IdleTimeout      time.Duration

	// ServesPlainModels is set if a model cannot be assumed to reason.
	ServesPlainModels bool
	// Summarizes is set if a summary of the reasoning comes only on request.
	Summarizes bool
	// SeparatesReasoning is set if no endpoint leaves reasoning in the text.
	SeparatesReasoning bool
	// PlainCallIDs is set if a call's id may hold only letters, digits, hyphens and underscores.
	PlainCallIDs bool
	// TextResults reports whether a model takes no files in a tool's result. Nil means all do.
	TextResults func(model string) bool
	// Fetches reports whether the API fetches a file from its URL. Nil means that it does.
	Fetches func(mediaType string, inCloud bool) bool
}

// Host returns the host of the API's URL, which is empty if it has none.
func (a API) Host() string {
	address, err := url.Parse(a.URL)
	if err != nil {
		return ""
	}
	return address.Host
}

// Cloud is the key under which a profile has a cloud's settings.
type Cloud string

// The clouds.
const (
	Azure   Cloud = "azure"
	Bedrock Cloud = "bedrock"
	Vertex  Cloud = "vertex"
)

// Settings is what a profile says besides what comes with each [provider.Request].
type Settings struct {
	Model string
	// Host is that of the base URL.
	Host    string
	Headers map[string]string
	// ExtraBody sets top-level fields of every request. A nil value removes the field.
	ExtraBody map[string]any
	// MaxTokensField is the name under which Chat Completions gets the output limit.
	MaxTokensField string
	// AtOpenAI is set for OpenAI's own endpoints and Azure's.
	AtOpenAI bool
	// AzureKey sends the key as api-key, and AzureVersion selects Azure's older routes.
	AzureKey     bool
	AzureVersion string
	// Bedrock and Vertex are nil outside those clouds.
	Bedrock *cloud.AWS
	Vertex  *cloud.Google
}

// Catalog is what an endpoint says about its models.
type Catalog interface {
	// List returns the ids of the models, in any order.
	List(context.Context, provider.Request) ([]string, error)
	// Limits returns those of the request's model.
	Limits(context.Context, provider.Request) (transport.Limits, error)
}
