package model

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// geminiExchange speaks Gemini's streamGenerateContent, directly or through Vertex.
type geminiExchange struct {
	pathModel string
	onVertex  bool
	streamed  bool

	wantsThoughts bool
}

var geminiToolStart = regexp.MustCompile(`^[a-zA-Z_]`)

// geminiRequest has the fields that the API takes for text. A raw one is accepted and not interpreted.
type geminiRequest struct {
	Contents          []geminiContent `json:"contents"`
	SystemInstruction *geminiContent  `json:"systemInstruction"`
	Tools             []struct {
		Declarations []geminiDeclaration `json:"functionDeclarations"`
	} `json:"tools"`
	Config geminiConfig `json:"generationConfig"`

	CachedContent  json.RawMessage `json:"cachedContent"`
	Labels         json.RawMessage `json:"labels"`
	SafetySettings json.RawMessage `json:"safetySettings"`
	ServiceTier    json.RawMessage `json:"serviceTier"`
	Store          json.RawMessage `json:"store"`
	ToolConfig     json.RawMessage `json:"toolConfig"`
}

type geminiConfig struct {
	MaxOutputTokens int `json:"maxOutputTokens"`
	Thinking        struct {
		IncludeThoughts bool   `json:"includeThoughts"`
		Level           string `json:"thinkingLevel"`
		Budget          *int   `json:"thinkingBudget"`
	} `json:"thinkingConfig"`

	CandidateCount     json.RawMessage `json:"candidateCount"`
	FrequencyPenalty   json.RawMessage `json:"frequencyPenalty"`
	MediaResolution    json.RawMessage `json:"mediaResolution"`
	PresencePenalty    json.RawMessage `json:"presencePenalty"`
	ResponseJSONSchema json.RawMessage `json:"responseJsonSchema"`
	ResponseMIMEType   json.RawMessage `json:"responseMimeType"`
	ResponseModalities json.RawMessage `json:"responseModalities"`
	Seed               json.RawMessage `json:"seed"`
	StopSequences      json.RawMessage `json:"stopSequences"`
	Temperature        json.RawMessage `json:"temperature"`
	TopK               json.RawMessage `json:"topK"`
	TopP               json.RawMessage `json:"topP"`
}

type geminiDeclaration struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters"`
	JSONSchema  json.RawMessage `json:"parametersJsonSchema"`
}

func (e *geminiExchange) parse(r *Request) error {
	r.API = apiGemini
	r.Model = e.pathModel
	var body geminiRequest
	if err := decodeStrictly(r.Body, &body); err != nil {
		return err
	}
	r.MaxOutputTokens = body.Config.MaxOutputTokens
	e.wantsThoughts = body.Config.Thinking.IncludeThoughts
	if body.SystemInstruction != nil {
		for _, part := range body.SystemInstruction.Parts {
			if part.text() == "" {
				return errors.New("systemInstruction: each part must have text")
			}
			r.System += part.text()
		}
	}
	if err := e.readContents(r, body.Contents); err != nil {
		return err
	}
	for _, group := range body.Tools {
		if len(group.Declarations) == 0 {
			return errors.New("tools: a tool has no functionDeclarations")
		}
		for _, declaration := range group.Declarations {
			if err := declaration.addTo(r); err != nil {
				return err
			}
		}
	}
	if !e.streamed {
		return fmt.Errorf("%w, and only with alt=sse", errNotStreamed)
	}
	return body.Config.check()
}

func (d geminiDeclaration) addTo(r *Request) error {
	switch {
	case d.Parameters != nil:
		return fmt.Errorf("tools: %q has parameters, which takes only a subset of OpenAPI: use parametersJsonSchema", d.Name)
	case !geminiToolStart.MatchString(d.Name):
		return fmt.Errorf("tools: the name %q must start with a letter or an underscore", d.Name)
	case d.JSONSchema == nil:
		d.JSONSchema = json.RawMessage(`{"type":"object","properties":{}}`)
	}
	return r.offer(d.Name, d.Description, d.JSONSchema)
}

func (c geminiConfig) check() error {
	levels := []string{"", "MINIMAL", "LOW", "MEDIUM", "HIGH", "XHIGH"}
	switch {
	case c.MaxOutputTokens < 0:
		return errors.New("maxOutputTokens must be positive")
	case c.Thinking.Level != "" && c.Thinking.Budget != nil:
		return errors.New("thinkingConfig: only one of thinkingLevel and thinkingBudget may be set")
	case !slices.Contains(levels, strings.ToUpper(c.Thinking.Level)):
		return fmt.Errorf("thinkingConfig: the level %q is unknown", c.Thinking.Level)
	}
	return nil
}
