package cli

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/text"
)

func (a *app) eraseCommand() *cobra.Command {
	var confirmed bool
	command := &cobra.Command{
		Use:   "erase SCOPE --yes",
		Short: "Remove a session's or a tenant's content everywhere",
		Long: "Remove a session's or a tenant's content from the store, the data directories and Temporal. Usage stays, and so does\n" +
			"a record of each effect with no content. Without --yes it only says what would go.\n" +
			"SCOPE is TENANT/PROJECT/SESSION, TENANT// for all of a tenant's, or a name that only a session or only a tenant has.",
		Args: cobra.ExactArgs(1),
		RunE: a.served(func(ctx context.Context, c *client.Client, args []string) error {
			scope, found, err := findErasable(ctx, c, args[0])
			if err != nil {
				return err
			}
			if !confirmed {
				return usagef("this would erase %s for good: %s and %s; to do so, add --yes",
					describeScope(scope), text.Count(found.Sessions, "session"), text.Count(found.Runs, "run"))
			}
			erased, err := c.Erase(ctx, agent.Erasure{Scope: scope})
			if err != nil {
				return err
			}
			return a.reportErasure(scope, erased)
		}),
	}
	command.Flags().BoolVar(&confirmed, "yes", false, "do it; this cannot be undone")
	return command
}

// findErasable returns the one scope that a name can mean, and what it has.
func findErasable(ctx context.Context, c *client.Client, written string) (scope agent.Scope, found agent.Erased, err error) {
	meanings, err := parseErasable(written)
	if err != nil {
		return scope, found, err
	}
	for _, meaning := range meanings {
		counted, err := c.Erase(ctx, agent.Erasure{Scope: meaning, DryRun: true})
		switch {
		case hasCode(err, agent.CodeUnauthorized) && len(meanings) > 1:
		case err != nil:
			return scope, found, err
		case counted.Sessions+counted.Runs == 0:
		case scope != agent.Scope{}:
			return scope, found, usagef("both a session and a tenant are named %q; write //%[1]s for the session, or %[1]s// for the tenant", written)
		default:
			scope = meaning
			found = counted
		}
	}
	if scope == (agent.Scope{}) {
		err = agent.Errorf(agent.CodeNotFound, "there has never been a session or a tenant %q", written)
	}
	return scope, found, err
}

func parseErasable(written string) ([]agent.Scope, error) {
	tenant, rest, slashed := strings.Cut(written, "/")
	if tenant != "" && rest == "/" {
		return []agent.Scope{{Tenant: tenant}}, nil
	}
	session, err := parseSession(written)
	if slashed {
		return []agent.Scope{session}, err
	}
	return []agent.Scope{session, {Tenant: tenant}}, err
}

func describeScope(scope agent.Scope) string {
	if scope.Session == "" {
		return "tenant " + scope.Tenant
	}
	return "session " + sessionName(scope)
}

func (a *app) reportErasure(scope agent.Scope, erased agent.Erased) error {
	if err := a.forgetSessions(scope); err != nil {
		erased.Left = append(erased.Left, "the command's own notes: "+err.Error())
	}
	for _, left := range erased.Left {
		a.notef("not erased: %s\n", left)
	}
	err := a.printDone(erased, "erased %s and %s of %s", text.Count(erased.Sessions, "session"), text.Count(erased.Runs, "run"), describeScope(scope))
	if err == nil && len(erased.Left) > 0 {
		a.notef("the erasure is not complete; see to that, and run the command again\n")
		return exitFailed
	}
	return err
}

// forgetSessions removes the notes by which `run --continue` finds a directory's last session.
func (a *app) forgetSessions(scope agent.Scope) error {
	notes, _ := filepath.Glob(filepath.Join(filepath.Dir(a.localPath("", "")), "*.json")) // with none, nothing is to be done
	var problems []error
	for _, note := range notes {
		var last agent.Scope
		encoded, err := os.ReadFile(note)
		isSession := err == nil && json.Unmarshal(encoded, &last) == nil && last.Session != ""
		if isSession && (last == scope || scope.Session == "" && last.Tenant == scope.Tenant) {
			problems = append(problems, os.Remove(note))
		}
	}
	return errors.Join(problems...)
}
