package llm

import (
	"errors"

	"github.com/reckon/reckon/agent"
)

// cacheWritePremium is what Anthropic and OpenAI charge for writing to their caches.
const cacheWritePremium = 1.25

// Price is in dollars for a million tokens. A model that is free has zero for input and output.
type Price struct {
	Input  float64 `json:"input"`
	Output float64 `json:"output"`
	// CacheRead is nil for the same as Input, and CacheWrite for 1.25 times that. So a price that
	// leaves them out does not count too little.
	CacheRead  *float64 `json:"cache_read,omitempty"`
	CacheWrite *float64 `json:"cache_write,omitempty"`
}

func (p Price) cacheRates() (read, write float64) {
	read = p.Input
	if p.CacheRead != nil {
		read = *p.CacheRead
	}
	write = p.Input * cacheWritePremium
	if p.CacheWrite != nil {
		write = *p.CacheWrite
	}
	return read, write
}

func (p Price) of(tokens agent.Tokens) float64 {
	read, write := p.cacheRates()
	uncached := max(tokens.PromptTokens-tokens.CachedTokens-tokens.CacheWriteTokens, 0)
	cost := float64(uncached) * p.Input
	cost += float64(tokens.CachedTokens) * read
	cost += float64(tokens.CacheWriteTokens) * write
	cost += float64(tokens.CompletionTokens) * p.Output
	return cost / 1e6
}

func (p Price) validate() error {
	const dearest = 1e6
	read, write := p.cacheRates()
	for _, rate := range []float64{p.Input, p.Output, read, write} {
		if sane := rate >= 0 && rate <= dearest; !sane {
			return errors.New("price: each figure is dollars for a million tokens, from 0 to 1000000")
		}
	}
	if (p.Input == 0) != (p.Output == 0) {
		return errors.New("price needs both input and output")
	}
	return nil
}

// Cost returns what tokens cost by the profile's price. priced is false if it has none.
func (c *Client) Cost(tokens agent.Tokens) (dollars float64, priced bool) {
	if c.Price == nil {
		return 0, false
	}
	return c.Price.of(tokens), true
}
