package policy

import (
	"strings"

	"github.com/reckon/reckon/agent"
)

// MayReconcile returns why a decision does not settle a pending effect or sandbox, or nil.
func MayReconcile(p agent.Pending, r agent.Reconciliation) *agent.Error {
	settles := r.Verdict == agent.VerdictApplied || r.Verdict == agent.VerdictNotApplied
	switch {
	case p.Kind != agent.PendingSandbox && !settles && r.Verdict != agent.VerdictAbandon:
		return agent.Errorf(agent.CodeMalformed, "the verdict on an effect is applied, not_applied or abandon, and not %q", r.Verdict)
	case p.Kind == agent.PendingSandbox && r.Verdict != agent.VerdictAdopt && r.Verdict != agent.VerdictAbandon:
		return agent.Errorf(agent.CodeMalformed, "the verdict on a sandbox is adopt or abandon, and not %q", r.Verdict)
	case strings.TrimSpace(r.Evidence) == "":
		return agent.Errorf(agent.CodeMalformed, "evidence is empty; say what you checked")
	case r.Digest != p.Digest:
		return agent.Errorf(agent.CodeStaleDigest, "the digest is not the record's current one; read the status again")
	case settles && !r.EffectsStopped:
		return agent.Errorf(agent.CodeMalformed, "%s needs effects_stopped: make sure first that nothing of the action is still under way", r.Verdict)
	case r.Verdict == agent.VerdictAdopt && r.SandboxID == "":
		return agent.Errorf(agent.CodeMalformed, "adopt needs a sandbox_id")
	}
	return nil
}
