package transport

import (
	"net/http"
	"regexp"
	"strings"

	"github.com/reckon/reckon/agent/provider"
)

// statusOfType gives a status to the errors that Anthropic and Bedrock send inside a stream.
var statusOfType = map[string]int{
	"billing_error":         http.StatusPaymentRequired,
	"permission_error":      http.StatusForbidden,
	"not_found_error":       http.StatusNotFound,
	"request_too_large":     http.StatusRequestEntityTooLarge,
	"throttlingException":   http.StatusTooManyRequests,
	"validationException":   http.StatusBadRequest,
	"accessDeniedException": http.StatusForbidden,
}

// AnyOf matches any of the patterns, in either case.
func AnyOf(patterns ...string) *regexp.Regexp {
	return regexp.MustCompile(`(?i)` + strings.Join(patterns, "|"))
}

// Providers disagree on the status of a final refusal: a spending cap may be 400, 403 or 429, and
// a bad image 400 or 500. These words decide, whatever the status.
var (
	quotaWords = AnyOf(
		`insufficient[_ ](user_)?(quota|balance|credits|funds)`, `credit_balance_exhausted`, `credit balance is too low`,
		`billing[_ ]hard[_ ]limit`, `billing_not_active`, `exceeded_current_quota`, `key limit exceeded`, `budget_exceeded`,
		`spend(ing)?[_ ](cap|limit)`, `api usage limits?`, `usage_limit_reached`, `credits are depleted`, `used all available credits`,
		`"quotaId": ?"[^"]*PerDay`, `tokens per day`,
	)
	policyWords = AnyOf(
		`\bcontent_filter\b`, `content[_ ](management |filtering )?policy`, `policy[_ ]?violation`, `usage polic(y|ies)`, `cyber_policy`,
		`(was|been) flagged`, `moderation_blocked`, `safety system`, `data_?inspection_?failed`, `content exists risk`, `prohibited_content`,
	)
	fileWords = AnyOf(
		`(invalid|unsupported|corrupt(ed)?)[_ ](base64[_ ])?(image|file|pdf|document)`, `image_(parse_error|too_large)`, `invalid_base64`,
		`(could not|cannot|unable to|failed to) (process|load|decode|download|fetch|parse|identify) (the |input )*(image|file|pdf|document)`,
		`image (input )?(exceeds|dimensions|does not match|is not (valid|supported))`, `image: unknown format`,
		`(pdf|document) (specified )?(was not valid|has no pages)`, `cannot fetch content from`, `support image`,
	)
)

var (
	overflowWords = AnyOf(
		`context_length_exceeded`, `too_many_prompt_tokens`, `exceed_context_size`, `maximum (context|prompt) length`,
		`(prompt|input) (is )?too long`, `context size has been exceeded`, `exceeds the (available )?context`, `exceed context limit`,
		`max_tokens must be at least 1`, `input token count.*exceeds the maximum`, `reduce the length of the messages`,
		`greater than the context length`, `payload size exceeds`,
	)
	// Gemini answers a bad key with 400.
	authWords    = AnyOf(`invalid_api_key`, `authentication_error`, `api key not valid`, `pass a valid api key`, `api_key_invalid`)
	rateWords    = AnyOf(`rate_?limit`)
	invalidWords = AnyOf(`invalid_request_error`, `invalid_prompt`)
	noModelWords = AnyOf(`model_not_found`, `model identifier is invalid`)
	// accountWords tell a key or an account that has been flagged from a prompt that has.
	accountWords = AnyOf(`\b(api[_ ]?key|account|organization)\b`)
)

// classify goes by the status before all but the final words: a 429 about "too many tokens" is
// no overflow. The status is 0 for an error in a stream that names none.
func classify(status int, words string) provider.Kind {
	switch {
	case status == http.StatusPaymentRequired || quotaWords.MatchString(words):
		return provider.Quota
	case status == http.StatusUnauthorized || status == http.StatusForbidden && accountWords.MatchString(words):
		return provider.Auth
	case policyWords.MatchString(words) || fileWords.MatchString(words):
		return provider.BadContent
	case status == http.StatusForbidden:
		return provider.Auth
	case status == http.StatusTooManyRequests || status == 0 && rateWords.MatchString(words):
		return provider.RateLimited
	case status == http.StatusRequestEntityTooLarge || overflowWords.MatchString(words):
		return provider.Overflow
	case status >= 500 || status == http.StatusRequestTimeout || status == http.StatusConflict || status == http.StatusFailedDependency:
		return provider.Unavailable
	case strings.Contains(words, "tool_use_failed"): // Groq refused what the model wrote; another sample may pass.
		return provider.Unavailable
	case authWords.MatchString(words):
		return provider.Auth
	case status == http.StatusNotFound || status/100 == 3 || noModelWords.MatchString(words):
		return provider.NotFound
	case status == 0 && !invalidWords.MatchString(words):
		return provider.Unavailable
	}
	return provider.Rejected
}
