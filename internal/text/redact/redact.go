// Package redact takes the worker's secrets out of text before it is stored or shown.
package redact

import (
	"cmp"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Mark is what stands in place of a secret.
const Mark = "[redacted]"

// MinSecret is the length of the shortest secret. A shorter one would match ordinary text.
const MinSecret = 8

const (
	// minPiece is the least of a secret that is looked for where text was cut.
	minPiece = 4
	// maxAdded and maxAddedBytes bound what [Redactor.Add] remembers.
	maxAdded      = 1024
	maxAddedBytes = 1 << 20
)

// gap is what stands for the middle of a long output, which is cut where no secret is known.
var gap = regexp.MustCompile(`\n\[… \d+ bytes left out …\]\n`)

// Redactor replaces secrets, as written and as escaped in JSON or a URL. It is safe for
// concurrent use. A nil Redactor changes no text.
type Redactor struct {
	fixed []string

	mu    sync.RWMutex
	added []string // the least recently added first
	bytes int
}

// New returns a Redactor that never forgets these secrets. Those under 8 bytes are ignored.
func New(secrets ...string) *Redactor {
	r := &Redactor{}
	for _, secret := range secrets {
		r.fixed = append(r.fixed, forms(secret)...)
	}
	return r
}

// Add remembers a secret that turned up while running, such as a tenant's key. Past 1,024
// forms or 1 MiB the least recently added is forgotten, so call Add at each use.
func (r *Redactor) Add(secret string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, form := range forms(secret) {
		if i := slices.Index(r.added, form); i >= 0 {
			r.forget(i)
		}
		r.added = append(r.added, form)
		r.bytes += len(form)
	}
	for len(r.added) > maxAdded || r.bytes > maxAddedBytes && len(r.added) > 1 {
		r.forget(0)
	}
}

func (r *Redactor) forget(i int) {
	r.bytes -= len(r.added[i])
	r.added = slices.Delete(r.added, i, i+1)
}

func forms(secret string) []string {
	if secret = strings.TrimSpace(secret); len(secret) < MinSecret {
		return nil
	}
	quoted, _ := json.Marshal(secret) // a string always encodes
	all := []string{secret, string(quoted[1 : len(quoted)-1]), url.QueryEscape(secret)}
	slices.Sort(all)
	return slices.Compact(all)
}

// String returns s with every secret replaced by "[redacted]".
func (r *Redactor) String(s string) string {
	found, _ := r.find(s)
	return replace(s, found)
}

// Cut is String for text that is still growing. It holds back an ending that could be the start
// of a secret; put that in front of the text that comes next.
func (r *Redactor) Cut(s string) (safe, held string) {
	found, settled := r.find(s)
	for len(found) > 0 && found[len(found)-1].end > settled {
		settled, found = min(settled, found[len(found)-1].start), found[:len(found)-1]
	}
	return replace(s[:settled], found), s[settled:]
}

type span struct{ start, end int }

// find returns the secrets in s in order, joined where they overlap so that they leave no piece,
// and where an unfinished one may begin.
func (r *Redactor) find(s string) (joined []span, settled int) {
	if settled = len(s); r == nil {
		return nil, settled
	}
	var found []span
	gaps := gap.FindAllStringIndex(s, -1)
	r.mu.RLock()
	for _, secrets := range [][]string{r.fixed, r.added} {
		for _, secret := range secrets {
			found, settled = appendMatches(found, s, secret), min(settled, unfinished(s, secret))
			for _, at := range gaps {
				found = appendPieces(found, s, secret, span{at[0], at[1]})
			}
		}
	}
	r.mu.RUnlock()
	slices.SortFunc(found, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	for _, match := range found {
		if last := len(joined) - 1; last >= 0 && match.start < joined[last].end {
			joined[last].end = max(joined[last].end, match.end)
		} else {
			joined = append(joined, match)
		}
	}
	return joined, settled
}

func replace(s string, found []span) string {
	if len(found) == 0 {
		return s
	}
	var out strings.Builder
	done := 0
	for _, match := range found {
		out.WriteString(s[done:match.start])
		out.WriteString(Mark)
		done = match.end
	}
	return out.String() + s[done:]
}

func appendMatches(found []span, s, secret string) []span {
	for from := 0; ; from++ {
		i := strings.Index(s[from:], secret)
		if i < 0 {
			return found
		}
		from += i
		found = append(found, span{from, from + len(secret)})
	}
}

// appendPieces finds what a cut has left of a secret on either side.
func appendPieces(found []span, s, secret string, cut span) []span {
	if start := unfinished(s[:cut.start], secret); cut.start-start >= minPiece {
		found = append(found, span{start, cut.start})
	}
	for n := len(secret) - 1; n >= minPiece; n-- {
		if strings.HasPrefix(s[cut.end:], secret[len(secret)-n:]) {
			return append(found, span{cut.end, cut.end + n})
		}
	}
	return found
}

// unfinished returns where the longest ending of s that could grow into secret begins.
func unfinished(s, secret string) int {
	start := max(len(s)-len(secret)+1, 0)
	for !strings.HasPrefix(secret, s[start:]) {
		start++
	}
	return start
}
