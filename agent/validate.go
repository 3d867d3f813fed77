package agent

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/text"
)

const (
	maxRequestBytes  = 1 << 20
	maxRequestDepth  = 256
	maxMetadataBytes = 16 << 10
	maxScopeBytes    = 200
	maxAttachments   = 20
	maxNameBytes     = 200
	maxRoles         = 32
	maxRoleRetries   = 5
	maxListed        = 256  // targets, and writable paths
	maxRules         = 1000 // ask and deny together
	maxRuleBytes     = 64 << 10
	maxReasonBytes   = 1 << 10
	maxCommands      = 32 // checks, and setup commands
)

var roleName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// ParseRequest decodes and validates a request's JSON. It refuses unknown fields and more than
// 1 MiB, where a needless escape such as \u003c counts as the character that it stands for.
// The error is an [*Error] with code [CodeInvalidRequest].
func ParseRequest(data []byte) (Request, error) {
	var r Request
	if plainjson.Size(data) > maxRequestBytes {
		return r, Errorf(CodeInvalidRequest, "the request is over the limit of 1 MiB; put large inputs in the workspace")
	}
	if plainjson.Depth(data) > maxRequestDepth {
		return r, Errorf(CodeInvalidRequest, "the request is nested more than %d levels deep", maxRequestDepth)
	}
	if err := decodeStrict(data, &r); err != nil {
		return r, Errorf(CodeInvalidRequest, "cannot read the request: %s", text.Ends(strings.TrimPrefix(err.Error(), "json: "), maxReasonBytes))
	}
	if strings.TrimSpace(r.Prompt) == "" && r.Replay == nil {
		return r, Errorf(CodeInvalidRequest, "the request has no prompt")
	}
	problems := []error{
		r.checkReplay(), r.checkChoices(), r.Tools.checkExternal(), r.checkSizes(), r.checkWorkspace(),
		r.checkChat(), r.Budget.check(), checkRoles(r.Roles),
	}
	for _, err := range problems {
		if err != nil {
			return r, Errorf(CodeInvalidRequest, "%s", text.Ends(err.Error(), maxReasonBytes))
		}
	}
	return r, nil
}

func decodeStrict[T any](data []byte, into *T) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return err
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return errors.New("there is more after the JSON value")
	}
	return nil
}

func (r Request) checkChoices() error {
	if p := r.Tools.Profile; p != "" && p != ProfileWorkspace && p != ProfileReasoning {
		return fmt.Errorf("tools.profile is %q; use %q or %q", p, ProfileWorkspace, ProfileReasoning)
	}
	if r.Tools.Profile == ProfileReasoning && len(r.Tools.Only) > 0 {
		return errors.New(`tools.only names tools, but profile "reasoning" has none`)
	}
	if r.OnUnknown != "" && r.OnUnknown != Park && r.OnUnknown != Stop {
		return fmt.Errorf("on_unknown is %q; use %q or %q", r.OnUnknown, Park, Stop)
	}
	for i, image := range r.Images {
		if !strings.HasPrefix(image, "https://") && !strings.HasPrefix(image, "data:image/") {
			return fmt.Errorf("images[%d] must be an https: URL or a data:image/ URL", i)
		}
	}
	for i, attachment := range r.Attachments {
		if !strings.HasPrefix(attachment.URL, "https://") && !strings.HasPrefix(attachment.URL, "data:") {
			return fmt.Errorf("attachments[%d].url must be an https: URL or a data: URL", i)
		}
		if len(attachment.Name) > maxNameBytes {
			return fmt.Errorf("attachments[%d].name has %d bytes, over the limit of %d", i, len(attachment.Name), maxNameBytes)
		}
	}
	return checkChecks(r.Checks)
}

func checkChecks(checks []Check) error {
	named := map[string]bool{}
	for i, check := range checks {
		if check.Name == "" || strings.TrimSpace(check.Command) == "" || named[check.Name] {
			return fmt.Errorf("checks[%d] needs a command and a name of its own", i)
		}
		named[check.Name] = true
	}
	return nil
}

func (r Request) checkSizes() error {
	metadata, _ := plainjson.Marshal(r.Metadata)
	rules := slices.Concat(r.Tools.Ask, r.Tools.Deny)
	var w Workspace
	if r.Workspace != nil {
		w = *r.Workspace
	}
	for _, field := range []struct {
		name, unit  string
		size, limit int
	}{
		{"metadata", "bytes", len(metadata), maxMetadataBytes},
		{"scope.tenant", "bytes", len(r.Scope.Tenant), maxScopeBytes},
		{"scope.project", "bytes", len(r.Scope.Project), maxScopeBytes},
		{"scope.session", "bytes", len(r.Scope.Session), maxScopeBytes},
		{"attachments", "entries", len(r.Attachments), maxAttachments},
		{"targets", "entries", len(r.Targets), maxListed},
		{"tools.ask with tools.deny", "entries", len(rules), maxRules},
		{"tools.ask with tools.deny", "bytes", len(strings.Join(rules, "")), maxRuleBytes},
		{"checks", "entries", len(r.Checks), maxCommands},
		{"roles", "entries", len(r.Roles), maxRoles},
		{"workspace.setup", "entries", len(w.Setup), maxCommands},
		{"workspace.writable", "entries", len(w.Writable), maxListed},
	} {
		if field.size > field.limit {
			return fmt.Errorf("%s has %d %s, over the limit of %d", field.name, field.size, field.unit, field.limit)
		}
	}
	if strings.ContainsRune(r.Scope.Tenant+r.Scope.Project+r.Scope.Session, 0) {
		return errors.New("scope contains a NUL character")
	}
	return nil
}

func (r Request) checkWorkspace() error {
	w := r.Workspace
	switch {
	case w == nil && r.Agent == "" && len(r.Targets)+len(r.Checks) > 0:
		return errors.New("targets and checks need a workspace")
	case w == nil:
		return nil
	case w.Root != "" && !path.IsAbs(w.Root):
		return fmt.Errorf("workspace.root %q is not an absolute path", w.Root)
	case w.Git != nil && w.Root != "":
		return errors.New("workspace.git clones into a managed or remote workspace; leave out workspace.root")
	case w.Git != nil && w.Git.URL == "":
		return errors.New("workspace.git has no url")
	case w.Exact && !r.Hermetic && r.Agent == "":
		return errors.New("workspace.exact requires hermetic")
	case w.Exact && len(w.Writable) == 0:
		return errors.New("workspace.exact needs the files in workspace.writable")
	}
	return nil
}

func (b Budget) check() error {
	if b.MaxCostUSD != nil && *b.MaxCostUSD < 0 {
		return fmt.Errorf("budget has a negative limit, %g", *b.MaxCostUSD)
	}
	return nonNegative("budget", b.MaxTurns, b.MaxToolCalls, b.MaxPromptTokens, b.MaxCompletionTokens, b.MaxUnknownCalls)
}

func checkRoles(roles []Role) error {
	named := map[string]bool{}
	for _, role := range roles {
		switch {
		case !roleName.MatchString(role.Name):
			return fmt.Errorf("role name %q must be 1 to 64 letters, digits, _ or -", role.Name)
		case named[role.Name]:
			return fmt.Errorf("role %q is declared twice", role.Name)
		case role.MaxRetries > maxRoleRetries:
			return fmt.Errorf("role %q has max_retries %d, over the limit of %d", role.Name, role.MaxRetries, maxRoleRetries)
		case len(role.Checks) > maxCommands:
			return fmt.Errorf("role %q has %d checks, over the limit of %d", role.Name, len(role.Checks), maxCommands)
		}
		if err := checkChecks(role.Checks); err != nil {
			return fmt.Errorf("role %q: %w", role.Name, err)
		}
		named[role.Name] = true
		if err := nonNegative("role "+role.Name, role.MaxTurns, role.MaxToolCalls, role.MaxTotalTokens, &role.MaxRetries); err != nil {
			return err
		}
	}
	return nil
}

func nonNegative(owner string, limits ...*int) error {
	for _, limit := range limits {
		if limit != nil && *limit < 0 {
			return fmt.Errorf("%s has a negative limit, %d", owner, *limit)
		}
	}
	return nil
}
