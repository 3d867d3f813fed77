package policy

import "time"

// SandboxUse is how a ready sandbox is being used, and the operator's limits on that.
type SandboxUse struct {
	// Ended is when the session's last run ended. Zero means that it is live.
	Ended time.Time
	// WaitingSince is when that run began to wait for a person. Zero means that it does not.
	WaitingSince time.Time

	Lease, Idle, PauseAfter time.Duration
}

// SandboxNeed is what must be done about a sandbox.
type SandboxNeed int

// The needs of a sandbox.
const (
	RenewSandbox SandboxNeed = iota
	PauseSandbox
	CloseSandbox
)

// Upkeep returns what a sandbox needs now, and when to ask again.
func Upkeep(use SandboxUse, now time.Time) (SandboxNeed, time.Duration) {
	next := min(use.Lease/3, use.PauseAfter)
	switch {
	case !use.Ended.IsZero() && now.Sub(use.Ended) >= use.Idle:
		return CloseSandbox, 0
	case !use.Ended.IsZero():
		next = min(next, use.Idle-now.Sub(use.Ended))
	case !use.WaitingSince.IsZero() && now.Sub(use.WaitingSince) >= use.PauseAfter:
		return PauseSandbox, time.Hour
	}
	return RenewSandbox, max(next, 200*time.Millisecond)
}
