package llm

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reckon/reckon/internal/models/providers/openai"
	"github.com/reckon/reckon/internal/models/providers/transport"
)

const (
	assumedWindow = 128_000

	// The default output limits. Reasoning is billed as output, and counts against them.
	plainOutput     = 8192
	reasoningOutput = 32_000

	// smallRequest is a size, in tokens, that fits any model's window.
	smallRequest = 1024
	// limitsLifetime lets a worker notice a server that was started again with another window.
	limitsLifetime = 10 * time.Minute
	limitsTimeout  = 5 * time.Second
)

var (
	reasoningFamily = regexp.MustCompile(`(?i)(^|/)(o[134]|gpt-[5-9]|gpt-oss|claude-|gemini-|grok-)|qwen3|qwq|deepseek-(r|v[3-9])|magistral|think|glm-|minimax`)
	olderGPT        = regexp.MustCompile(`^gpt-[34]`)
)

// Limits are a model's, in tokens.
type Limits struct {
	Window int
	Output int
}

// toldLimits is what the endpoint has said.
type toldLimits struct {
	asking sync.Mutex
	last   atomic.Pointer[answer]
}

type answer struct {
	limits transport.Limits
	at     time.Time
}

func (t *toldLimits) limits() transport.Limits {
	if last := t.last.Load(); last != nil {
		return last.limits
	}
	return transport.Limits{}
}

// Limits returns the profile's limits, or else the endpoint's, or else the usual ones.
func (c *Client) Limits() Limits {
	told := c.told.limits()
	window := cmp.Or(c.ContextWindow, told.Window, c.usualWindow())
	output := plainOutput
	if c.reasons() && !c.learned.recall().plainOutput {
		output = reasoningOutput
	}
	output = max(min(output, window/4, cmp.Or(told.Output, output)), 1)
	return Limits{Window: window, Output: cmp.Or(c.MaxOutputTokens, output)}
}

func (p Profile) reasons() bool {
	if olderGPT.MatchString(p.Model) {
		return false
	}
	return !p.traits().ServesPlainModels || p.Effort != "" || reasoningFamily.MatchString(p.Model)
}

func (p Profile) usualWindow() int {
	api := p.traits()
	if api.FamilyWindow > 0 && strings.Contains(p.Model, api.Family) {
		return api.FamilyWindow
	}
	return assumedWindow
}

// canAskLimits is false for OpenAI and the clouds, which do not say.
func (c *Client) canAskLimits() bool {
	return c.ContextWindow == 0 && c.catalog != nil && !c.atOpenAI()
}

// NeedsLimits reports whether [Client.AskLimits] should come before a request of so many tokens.
// A server that may well have no such route is not troubled for a request that fits anywhere.
func (c *Client) NeedsLimits(size int) bool {
	surelySays := c.traits().TellsLimits || c.host() == openRouterHost
	return c.limitsAreStale() && (surelySays || size > smallRequest)
}

func (c *Client) limitsAreStale() bool {
	last := c.told.last.Load()
	return c.canAskLimits() && (last == nil || time.Since(last.at) > limitsLifetime)
}

// AskLimits asks the endpoint for the model's limits, unless it has been asked lately. If it
// does not say, those that are known stay.
func (c *Client) AskLimits(ctx context.Context, key string) {
	c.told.asking.Lock()
	defer c.told.asking.Unlock()
	if !c.limitsAreStale() {
		return
	}
	// The answer is for every run, so the end of this one must not pass for silence.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), limitsTimeout)
	defer cancel()
	limits, err := c.catalog.Limits(ctx, c.address(key))
	api := c.traits()
	if limits.Window <= 0 && api.ImitatorsListAsOpenAI && c.host() != api.Host() {
		root := c.address(key)
		root.BaseURL += "/v1"
		limits, err = openai.Endpoint{Headers: c.Headers}.Limits(ctx, root)
	}
	if err != nil || limits.Window <= 0 {
		limits = c.told.limits()
	}
	limits.Output = max(limits.Output, 0)
	c.told.last.Store(&answer{limits, time.Now()})
}

// Warning returns what the profile's operator should know about its window, or nothing.
func (c *Client) Warning() string {
	unaskable := c.catalog == nil && !c.inCloud()
	silent := c.told.last.Load() != nil && c.told.limits().Window == 0
	if c.ContextWindow > 0 || !unaskable && !silent {
		return ""
	}
	return fmt.Sprintf("the context window of %q is assumed to be %d tokens; set context_window, "+
		"since some servers (Ollama) silently drop what does not fit", c.Model, c.usualWindow())
}
