package policy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/reckon/reckon/agent"
)

// The built-in tools that authority treats specially.
const (
	shellTool    = "run_command"
	pythonTool   = "run_python"
	delegateTool = "delegate"
	readTool     = "read_file"
	writeTool    = "write_file"
	mcpPrefix    = "mcp__"
)

// PushTool is what rules call the push of a git workspace. Its one argument is the branch.
const PushTool = "git_push"

// Authority is what one run may do.
type Authority struct {
	// Tools is the run's set. Any other tool is denied.
	Tools []string `json:"tools,omitempty"`
	Rules Rules    `json:"rules,omitzero"`
	// Plan allows only what is known to change nothing.
	Plan bool `json:"plan,omitempty"`
	// Unconfined, if set, says why commands cannot be confined, and makes each one ask.
	Unconfined string `json:"unconfined,omitempty"`
	// Unrestricted is set where the kernel cannot keep a command from writing, whether or not
	// the operator accepts that.
	Unrestricted bool `json:"unrestricted,omitempty"`
	// Granted holds the rules that a person approved for this run, or "*" for all calls.
	// They lift asks, and never a denial.
	Granted []string `json:"granted,omitempty"`
}

// Call is a tool call to be judged.
type Call struct {
	Tool      string
	Class     agent.Class
	Arguments json.RawMessage
	// Paths holds the path argument, relative to the workspace: cleaned, and with its links
	// resolved. If it is empty, the argument is judged as written.
	Paths []string
	// Listing is the workspace of a command. Without one, only the files that it names are judged.
	Listing Listing
	// Scripted marks a command that the request gave, and not the model. The rules on reading
	// files do not bind it.
	Scripted bool
}

// Permit says whether a call may go ahead.
type Permit string

// The permits.
const (
	Allow Permit = "allow"
	Ask   Permit = "ask"
	Deny  Permit = "deny"
)

// Judgement is the answer of [Authorize].
type Judgement struct {
	Permit Permit `json:"permit"`
	// Reason explains a denial to the model, and an ask to a person.
	Reason string `json:"reason,omitempty"`
	// Pattern is a rule that lifts this ask once it is in [Authority.Granted]. It is empty
	// where no grant would.
	Pattern string `json:"pattern,omitempty"`
}

// DecisiveGrant returns the grant from which on a call has needed no approval, or "" if it never did, or still does.
func DecisiveGrant(a Authority, call Call) string {
	granted := a.Granted
	allows := func(count int) bool {
		a.Granted = granted[:count]
		return Authorize(a, call).Permit == Allow
	}
	if len(granted) == 0 || allows(0) {
		return ""
	}
	for i, grant := range granted {
		if allows(i + 1) {
			return grant
		}
	}
	return ""
}

// Authorize judges a call. What nothing denies or asks about is allowed.
func Authorize(a Authority, call Call) Judgement {
	if !slices.Contains(a.Tools, call.Tool) {
		return denial("the tool %q is not on offer in this run", call.Tool)
	}
	if err := CheckRules(a.Rules); err != nil {
		return denial("%v", err)
	}
	subjects, err := subjectsOf(call)
	if err != nil {
		return denial("%v", err)
	}
	denies := bindingRules(call.Tool, a.Rules.Deny)
	if r, ok := denies.catch(certainly, subjects...); ok {
		return denial("the rule %s denies this call", r.written)
	}
	reads := readRules(call, a.Rules.Deny)
	for _, s := range subjects {
		if command, ok := s.(shellCommand); ok {
			if reason := command.readDenial(reads, call.Listing); reason != "" {
				return denial("%s", reason)
			}
		}
	}
	if a.Plan && a.Unrestricted && runsGit(subjects) {
		return denial("plan mode does not allow git here: it runs programs that the repository's settings name, " +
			"and this workspace's commands cannot be kept from writing; use the file tools")
	}
	if a.Plan && !a.fitsPlan(call) {
		return denial("plan mode allows only reading, and commands that are plainly read-only; " +
			"call exit_plan once the plan is ready")
	}
	if r, ok := denies.catch(possibly, subjects...); ok {
		return Judgement{Permit: Ask, Reason: fmt.Sprintf(
			"part of the command is known only once it runs, and may be what the rule %s denies", r.written)}
	}
	return a.ask(call, subjects)
}

// readRules returns the rules on reading files that bind a command.
func readRules(call Call, written []string) pathRules {
	if call.Tool != shellTool || call.Scripted {
		return nil
	}
	return rulesFor(readTool, written).onPaths().compilePaths()
}

// ask finds the subjects that need a person's approval and have none.
func (a Authority) ask(call Call, subjects []subject) Judgement {
	asks := bindingRules(call.Tool, a.Rules.Ask)
	reads := readRules(call, a.Rules.Ask)
	allows := rulesFor(call.Tool, a.Rules.Allow)
	grants := rulesFor(call.Tool, a.Granted)

	var reason string
	var open []subject
	for _, s := range subjects {
		var why string
		r, asked := asks.catch(possibly, s)
		if command, ok := s.(shellCommand); ok && !asked && len(reads) > 0 {
			r, asked = command.simplified().namesFile(reads)
		}
		switch {
		case grants.cover(s):
			continue
		case asked:
			why = "the rule " + r.written + " asks for approval"
		case allows.cover(s):
			continue
		case s.credential() != "":
			why = fmt.Sprintf("%q may hold credentials", s.credential())
		case a.Unconfined != "" && (call.Tool == shellTool || call.Tool == pythonTool):
			why = "the command would run unconfined: " + a.Unconfined
		default:
			continue
		}
		reason, open = cmp.Or(reason, why), append(open, s)
	}
	if len(open) == 0 {
		return Judgement{Permit: Allow}
	}
	return Judgement{Permit: Ask, Reason: reason, Pattern: offerFor(call.Tool, open)}
}

// offerFor returns the first rule that the subjects suggest which covers them all.
func offerFor(tool string, open []subject) string {
	for _, pattern := range open[0].offers() {
		written := tool
		if pattern != "" {
			written += "(" + pattern + ")"
		}
		offer := rulesFor(tool, []string{written})
		if !slices.ContainsFunc(open, func(s subject) bool { return !offer.cover(s) }) {
			return written
		}
	}
	return ""
}

// fitsPlan lets any command through where the kernel holds it to reading, and a delegation because the child
// inherits plan mode.
func (a Authority) fitsPlan(call Call) bool {
	if !a.Unrestricted && !call.Scripted && (call.Tool == shellTool || call.Tool == pythonTool) {
		return true
	}
	if call.Tool == shellTool {
		source, err := shellSource(call)
		return err == nil && provenReadOnly(source)
	}
	return call.Class == agent.ClassRead || call.Tool == delegateTool
}

func denial(format string, args ...any) Judgement {
	return Judgement{Permit: Deny, Reason: fmt.Sprintf(format, args...)}
}
