package policy

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/agent/provider"
)

const (
	firstPause   = 500 * time.Millisecond
	longestPause = 30 * time.Second
	// blipPause is the longest that a run waits to give a profile a second try before its fallback.
	blipPause = time.Second
	// fallbackStay is how long a run keeps to a fallback that has answered. Each change of model
	// costs the provider's cache and the model's reasoning.
	fallbackStay = 5 * time.Minute

	// A run that has done nothing gives a profile so many tries, none of them long after the last.
	quickTries        = 6
	quickLimitedTries = 10
	quickPause        = time.Minute
)

// Outage is what a run knows of the model profiles that have failed it since its last reply.
type Outage struct {
	Since    time.Time          `json:"since,omitzero"`
	Troubles map[string]Trouble `json:"troubles,omitempty"`
	// Preferred is a fallback that has answered. It is asked first, up to the time Until.
	Preferred string    `json:"preferred,omitempty"`
	Until     time.Time `json:"until,omitzero"`
}

// Trouble is how one profile has failed.
type Trouble struct {
	Kind   provider.Kind `json:"kind"`
	Reason string        `json:"reason"`
	Count  int           `json:"count"`
	// Ready is when the profile may be asked again. Zero means never.
	Ready time.Time `json:"ready,omitzero"`
	// Blip is set while a second try is likely to pass, and costs next to nothing.
	Blip bool `json:"blip,omitempty"`
	// AtGateway is set once a gateway has lost a call.
	AtGateway bool `json:"at_gateway,omitempty"`
}

// Terms say how long a run bears with an outage.
type Terms struct {
	RetryFor time.Duration
	// Invested is set once the run has done something, so that its caller cannot simply start
	// it again.
	Invested bool
}

// Failed records a failed attempt. chance is a random number from 0 to 1, which keeps the runs
// that failed together from trying again together.
func (o *Outage) Failed(profile string, failure provider.Error, terms Terms, now time.Time, chance float64) {
	if o.Troubles == nil {
		o.Troubles = map[string]Trouble{}
	}
	// A run that has only been held has yet to begin bearing with an outage of its own.
	if !slices.ContainsFunc(slices.Collect(maps.Values(o.Troubles)), func(t Trouble) bool { return t.Count > 0 }) {
		o.Since = now
	}
	trouble := Trouble{Kind: failure.Kind, Reason: failure.Message, Count: o.Troubles[profile].Count + 1}
	trouble.AtGateway = failure.AtGateway || o.Troubles[profile].AtGateway
	pause := min(firstPause<<min(trouble.Count-1, 10), longestPause)
	pause = time.Duration(float64(pause) * (0.75 + chance/2))
	if failure.RetryAfter > 0 {
		pause = time.Duration(float64(failure.RetryAfter) * (1 + chance/10))
	}

	left := terms.RetryFor - now.Sub(o.Since)
	worthWaiting := passes(failure.Kind) && left > 0 && failure.RetryAfter <= left
	if worthWaiting && (terms.Invested || isQuick(trouble, failure.RetryAfter)) {
		trouble.Ready = now.Add(min(pause, left))
		trouble.Blip = trouble.Count == 1 && pause <= blipPause && !failure.MaybeBilled
	}
	o.Troubles[profile] = trouble
}

// Hold keeps a run from a profile for a time, since another run has found its key limited. That uses
// up no try. It reports false if the run could not wait so long, and so should find out for itself.
func (o *Outage) Hold(profile string, pause time.Duration, terms Terms, now time.Time, chance float64) bool {
	// The calls that are held together must not come back together.
	pause += time.Duration(chance * float64(max(pause/2, firstPause)))
	if o.Troubles == nil {
		o.Since = now
	}
	if now.Add(pause).After(o.Since.Add(terms.RetryFor)) || !terms.Invested && pause > quickPause {
		return false
	}
	if o.Troubles == nil {
		o.Troubles = map[string]Trouble{}
	}
	trouble := o.Troubles[profile]
	trouble.Kind = provider.RateLimited
	trouble.Reason = cmp.Or(trouble.Reason, "another call with its key has just been told to slow down")
	trouble.Ready = now.Add(pause)
	trouble.Blip = false
	o.Troubles[profile] = trouble
	return true
}

func passes(kind provider.Kind) bool {
	return kind == provider.RateLimited || kind == provider.Unavailable
}

func isQuick(trouble Trouble, asked time.Duration) bool {
	tries := quickTries
	if trouble.Kind == provider.RateLimited {
		tries = quickLimitedTries
	}
	return trouble.Count < tries && asked <= quickPause
}

// Answered ends the outage. profiles are a profile and then its fallbacks.
func (o *Outage) Answered(profile string, profiles []string, now time.Time) {
	*o = Outage{Preferred: o.Preferred, Until: o.Until}
	switch {
	case profile == profiles[0] && slices.Contains(profiles, o.Preferred):
		*o = Outage{}
	case profile != profiles[0] && (profile != o.Preferred || now.After(o.Until)):
		*o = Outage{Preferred: profile, Until: now.Add(fallbackStay)}
	}
}

// Next returns the profile to ask, and how long to wait first. It returns no profile once the
// run must give up.
func (o Outage) Next(profiles []string, now time.Time) (profile string, wait time.Duration) {
	// What the run's own model refuses is not shopped around.
	if kind := o.Troubles[profiles[0]].Kind; kind == provider.BadContent || kind == provider.Rejected {
		return "", 0
	}
	if slices.Contains(profiles, o.Preferred) && now.Before(o.Until) {
		profiles = slices.Concat([]string{o.Preferred}, profiles)
	}
	for _, name := range profiles {
		trouble, failed := o.Troubles[name]
		left := max(trouble.Ready.Sub(now), 0)
		switch {
		case !failed:
			return name, 0
		case trouble.Ready.IsZero():
		case trouble.Blip:
			return name, left
		case profile == "" || trouble.Ready.Before(o.Troubles[profile].Ready):
			profile = name
			wait = left
		}
	}
	return profile, wait
}

// Code says why a run gave up. That is an outage if any of the profiles may yet come back.
func (o Outage) Code(profiles []string) agent.Code {
	own := o.Troubles[profiles[0]].Kind
	mayReturn := func(name string) bool { return passes(o.Troubles[name].Kind) }
	switch {
	case own == provider.BadContent || own == provider.Rejected:
		return agent.CodeModelRejected
	case slices.ContainsFunc(profiles, mayReturn):
		return agent.CodeModelUnavailable
	case own == provider.Auth:
		return agent.CodeModelAuth
	case own == provider.Quota:
		return agent.CodeModelQuota
	case own == provider.NotFound:
		return agent.CodeInvalidRequest
	}
	return agent.CodeModelRejected
}
