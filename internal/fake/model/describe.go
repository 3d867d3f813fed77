package model

import (
	"cmp"
	"net/http"
	"regexp"
	"strings"
)

var modelsPath = regexp.MustCompile(`/models(?:/(.+))?$`)

type openAIModel struct {
	ID     string `json:"id"`
	Object string `json:"object"`
	// MaxModelLen is vLLM's addition.
	MaxModelLen int `json:"max_model_len,omitempty"`
}

type openAIModels struct {
	Object string        `json:"object"`
	Data   []openAIModel `json:"data"`
}

type anthropicModel struct {
	Type           string `json:"type"`
	ID             string `json:"id"`
	DisplayName    string `json:"display_name"`
	MaxInputTokens int    `json:"max_input_tokens,omitempty"`
	MaxTokens      int    `json:"max_tokens,omitempty"`
}

type anthropicModels struct {
	Data    []anthropicModel `json:"data"`
	HasMore bool             `json:"has_more"`
	FirstID string           `json:"first_id"`
	LastID  string           `json:"last_id"`
}

type geminiModel struct {
	Name             string   `json:"name"`
	DisplayName      string   `json:"displayName"`
	InputTokenLimit  int      `json:"inputTokenLimit,omitempty"`
	OutputTokenLimit int      `json:"outputTokenLimit,omitempty"`
	Methods          []string `json:"supportedGenerationMethods"`
}

type geminiModels struct {
	Models []geminiModel `json:"models"`
}

// describeModels serves the list of models or one of them, and reports whether either was asked
// for. The APIs share these paths, so headers tell them apart.
func (s *Server) describeModels(w http.ResponseWriter, r *http.Request) bool {
	match := modelsPath.FindStringSubmatch(r.URL.Path)
	if match == nil {
		return false
	}
	wantsList := match[1] == ""
	id := cmp.Or(match[1], Name)
	outputLimit := 0
	if s.Window > 0 {
		outputLimit = OutputLimit
	}

	switch {
	case r.Header.Get("Anthropic-Version") != "":
		one := anthropicModel{Type: "model", ID: id, DisplayName: id, MaxInputTokens: s.Window, MaxTokens: outputLimit}
		writeDescription(w, wantsList, one, anthropicModels{Data: []anthropicModel{one}, FirstID: id, LastID: id})
	case r.Header.Get("X-Goog-Api-Key") != "" || strings.Contains(r.URL.Path, "/v1beta") || strings.Contains(r.URL.Path, "/publishers/google/"):
		one := geminiModel{Name: "models/" + id, DisplayName: id, InputTokenLimit: s.Window, OutputTokenLimit: outputLimit, Methods: []string{"generateContent"}}
		writeDescription(w, wantsList, one, geminiModels{Models: []geminiModel{one}})
	default:
		one := openAIModel{ID: id, Object: "model", MaxModelLen: s.Window}
		writeDescription(w, wantsList, one, openAIModels{Object: "list", Data: []openAIModel{one}})
	}
	return true
}

func writeDescription[One, List any](w http.ResponseWriter, wantsList bool, one One, list List) {
	if wantsList {
		writeJSON(w, http.StatusOK, list)
		return
	}
	writeJSON(w, http.StatusOK, one)
}
