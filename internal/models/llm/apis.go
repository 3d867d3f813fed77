package llm

import (
	"slices"
	"strings"

	"github.com/reckon/reckon/internal/models/providers"
	"github.com/reckon/reckon/internal/models/providers/anthropic"
	"github.com/reckon/reckon/internal/models/providers/cloud"
	"github.com/reckon/reckon/internal/models/providers/gemini"
	"github.com/reckon/reckon/internal/models/providers/openai"
)

// builtInAPIs is the table of model APIs. To add one, describe it as package [providers] says,
// and give it a line here.
var builtInAPIs = []providers.API{
	openai.ChatAPI,
	openai.ResponsesAPI,
	anthropic.API,
	gemini.API,
}

// findAPI returns the first API that matches, or else the zero value and false.
func findAPI(matches func(providers.API) bool) (providers.API, bool) {
	at := slices.IndexFunc(builtInAPIs, matches)
	if at < 0 {
		return providers.API{}, false
	}
	return builtInAPIs[at], true
}

func apiNamed(name string) (api providers.API, builtIn bool) {
	return findAPI(func(api providers.API) bool { return api.Name == name })
}

// apiOfModel finds the API of the provider that made a model.
func apiOfModel(model string) (providers.API, bool) {
	return findAPI(func(api providers.API) bool { return api.Family != "" && strings.HasPrefix(model, api.Family+"-") })
}

// fromEachAPI returns the distinct values that the table gives, in its order, but for "".
func fromEachAPI(value func(providers.API) string) []string {
	var values []string
	for _, api := range builtInAPIs {
		if v := value(api); v != "" && !slices.Contains(values, v) {
			values = append(values, v)
		}
	}
	return values
}

// KeyVariables names the variables from which a profile may take its key unasked.
func KeyVariables() []string {
	return append(fromEachAPI(func(api providers.API) string { return api.KeyVariable }), bedrockKeyEnv)
}

// URLVariables names the variables from which a profile may take its base URL.
func URLVariables() []string {
	return fromEachAPI(func(api providers.API) string { return api.URLVariable })
}

// apisIn names the APIs that a cloud serves, for a message.
func apisIn(cloud providers.Cloud) string {
	var names []string
	for _, api := range builtInAPIs {
		if slices.Contains(api.Clouds, cloud) {
			names = append(names, api.Name)
		}
	}
	return strings.Join(names, " or ")
}

// traits describes the profile's API. It is the zero value for one that a worker's author added.
func (p Profile) traits() providers.API {
	api, _ := apiNamed(p.API)
	return api
}

func (p Profile) settings() providers.Settings {
	settings := providers.Settings{
		Model:          p.Model,
		Host:           p.host(),
		Headers:        p.Headers,
		ExtraBody:      p.ExtraBody,
		MaxTokensField: p.MaxTokensField,
		AtOpenAI:       p.atOpenAI(),
	}
	if p.Azure != nil {
		settings.AzureKey = !p.Azure.Entra
		settings.AzureVersion = p.Azure.APIVersion
	}
	if p.Bedrock != nil {
		settings.Bedrock = &cloud.AWS{Region: p.Bedrock.Region}
	}
	if p.Vertex != nil {
		settings.Vertex = &cloud.Google{Project: p.Vertex.Project, Region: p.Vertex.Region}
	}
	return settings
}
