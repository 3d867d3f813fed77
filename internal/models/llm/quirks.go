package llm

import (
	"slices"
	"sync"

	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/models/chat"
	"github.com/reckon/reckon/internal/models/media"
	"github.com/reckon/reckon/internal/models/providers/transport"
)

// quirks are the ways in which a server wants less than reckon sends by default. A server tells
// of one only by refusing a request. What a profile or a user asked for is never given up.
type quirks struct {
	// noSummaries: OpenAI shows reasoning only to verified organizations.
	noSummaries bool
	// plainOutput: the model's own output limit is below the default for one that reasons.
	plainOutput bool
	// strictTurns: a user may speak only after the assistant.
	strictTurns bool
	noImages    bool
	noPDFs      bool
	// noSignatures: those in this conversation do not hold, as after a change of account. It
	// is not kept for other requests.
	noSignatures bool
}

// lessons holds the quirks with which a server has given a reply.
type lessons struct {
	mutex sync.Mutex
	known quirks
}

func (l *lessons) recall() quirks {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.known
}

func (l *lessons) keep(q quirks) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.known = quirks{
		noSummaries: l.known.noSummaries || q.noSummaries,
		plainOutput: l.known.plainOutput || q.plainOutput,
		strictTurns: l.known.strictTurns || q.strictTurns,
		noImages:    l.known.noImages || q.noImages,
		noPDFs:      l.known.noPDFs || q.noPDFs,
	}
}

var (
	summaryWords   = transport.AnyOf(`reasoning[._ ]summar`, `include_?thoughts`, `thinking (is )?not (supported|enabled)`, `not support thinking`, `parameter: 'reasoning`)
	outputWords    = transport.AnyOf(`max_?(completion_?|output_?)?tokens`)
	turnWords      = transport.AnyOf(`unexpected role`, `roles must alternate`, `message_order`)
	signatureWords = transport.AnyOf(`signature`, `encrypted[_ ]content`, `thinking.{0,40}blocks?`)
	// These say that the model takes no such file, and not that one of them is bad.
	imageWords = transport.AnyOf(
		`(not|no \w+ (\w+ )?that) support (image|vision|multimodal)`, `(images?|image input|vision) (is |are )?not supported`, `not (a )?multimodal`,
		`image_url is only supported`, "variant .image_url.", `content must be a string`,
	)
	pdfWords = transport.AnyOf(
		`not support (pdf|file|document)`, `(pdf|file|document)s?( input)? (is |are )?not supported`, `(unknown|unsupported|invalid) (part |content |message )*(type|variant|format)`,
		`unsupported content\[\]\.type`, `content must be a string`,
	)
)

// concede returns q with the quirk that a refusal shows, or q itself.
func (c *Client) concede(q quirks, asked chat.Request, sent provider.Request, failure *provider.Error) quirks {
	if failure.MaybeBilled || !slices.Contains([]provider.Kind{provider.Rejected, provider.BadContent}, failure.Kind) {
		return q
	}
	said := failure.Message
	images, pdfs := toolMedia(asked.Messages)
	switch {
	case sent.Summarize && summaryWords.MatchString(said):
		q.noSummaries = true
	case c.MaxOutputTokens == 0 && sent.MaxOutputTokens > plainOutput && outputWords.MatchString(said):
		q.plainOutput = true
	case !c.dialect(q).strictTurns && turnWords.MatchString(said):
		q.strictTurns = true
	case slices.ContainsFunc(sent.Messages, isSigned) && signatureWords.MatchString(said):
		q.noSignatures = true
	case pdfs && c.PDF == nil && c.seesDespite(q, media.PDF) && pdfWords.MatchString(said):
		q.noPDFs = true
	case (images || pdfs) && c.Vision == nil && c.seesDespite(q, "image/png") && imageWords.MatchString(said):
		q.noImages = true
	}
	return q
}

// toolMedia reports what tools have shown. It reports nothing if a user has attached a file,
// which must not be left out in silence.
func toolMedia(messages []chat.Message) (images, pdfs bool) {
	for _, m := range messages {
		if m.Role == chat.User && len(m.Images)+len(m.Media) > 0 {
			return false, false
		}
		for _, file := range m.Media {
			pdfs = pdfs || file.Type == media.PDF
			images = images || file.Type != media.PDF
		}
	}
	return images, pdfs
}

func isSigned(m provider.Message) bool {
	return m.Opaque != nil || slices.ContainsFunc(m.Calls, func(call provider.Call) bool { return call.Opaque != nil })
}
