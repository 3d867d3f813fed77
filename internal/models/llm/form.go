package llm

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/models/providers/transport"
	"github.com/reckon/reckon/internal/text"
)

// Form is what shaped a request besides the conversation and the profile: what the client had
// learned of the server by then. With it, [Rebuild] makes the same body again.
type Form struct {
	Model           string `json:"model"`
	API             string `json:"api"`
	MaxOutputTokens int    `json:"max_output_tokens"`
	// These are the [quirks] that were conceded.
	NoSummaries  bool `json:"no_summaries,omitempty"`
	StrictTurns  bool `json:"strict_turns,omitempty"`
	NoImages     bool `json:"no_images,omitempty"`
	NoPDFs       bool `json:"no_pdfs,omitempty"`
	NoSignatures bool `json:"no_signatures,omitempty"`
	// Digest is that of the body. It is empty if the request never got as far as having one.
	Digest string `json:"digest,omitempty"`
}

// Matches reports whether body is the one that was sent.
func (f Form) Matches(body []byte) bool { return f.Digest == text.Digest(body) }

func (c *Client) formOf(request provider.Request, q quirks, sent []byte) Form {
	form := Form{
		Model:           c.Model,
		API:             c.API,
		MaxOutputTokens: request.MaxOutputTokens,
		NoSummaries:     q.noSummaries,
		StrictTurns:     q.strictTurns,
		NoImages:        q.noImages,
		NoPDFs:          q.noPDFs,
		NoSignatures:    q.noSignatures,
	}
	if _, builtIn := apiNamed(c.API); !builtIn {
		sent, _ = handedOver(request) // With no digest, no body passes for this one.
	}
	if sent != nil {
		form.Digest = text.Digest(sent)
	}
	return form
}

func (f Form) quirks() quirks {
	return quirks{
		noSummaries:  f.NoSummaries,
		strictTurns:  f.StrictTurns,
		noImages:     f.NoImages,
		noPDFs:       f.NoPDFs,
		noSignatures: f.NoSignatures,
	}
}

// handedOver stands for the body of an API that the worker's author added, which reckon never sees.
func handedOver(request provider.Request) ([]byte, error) {
	request.Key = ""
	request.BaseURL = ""
	return json.Marshal(request)
}

// Rebuild returns the body that a profile would send in the given form, and the form with its
// blanks filled in from the profile. It sends nothing, and needs no key.
func Rebuild(ctx context.Context, p Profile, asked chat.Request, form Form) ([]byte, Form, error) {
	p.Model = cmp.Or(form.Model, p.Model)
	if form.API != "" && form.API != p.withDefaults().API {
		p = Profile{Model: form.Model, API: form.API} // Its other settings are another API's.
	}
	c := newClient(p)
	form.Model = c.Model
	form.API = c.API

	// With a key of any kind, no SDK goes looking for a cloud's credentials.
	request := c.translate(asked, "none", form.quirks())
	request.MaxOutputTokens = cmp.Or(form.MaxOutputTokens, request.MaxOutputTokens)
	if c.api == nil {
		body, err := handedOver(request)
		return body, form, err
	}
	tap := &transport.Tap{Hold: true}
	_, err := c.api.Ask(transport.WithTap(ctx, tap), request, func(provider.Delta) {})
	if tap.Body == nil {
		return nil, form, fmt.Errorf("no request can be made for model %q: %w", c.Model, err)
	}
	return tap.Body, form, nil
}
