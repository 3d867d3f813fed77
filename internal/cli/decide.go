package cli

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
)

// decision makes command send what decide does to the run that its first argument names.
func (a *app) decision(command *cobra.Command, decide func(ctx context.Context, run reachable, args []string) error) *cobra.Command {
	command.GroupID = groupAct
	command.RunE = func(command *cobra.Command, args []string) error {
		run, err := a.reach(command.Context(), args[0])
		if err == nil {
			err = decide(command.Context(), run, args[1:])
		}
		ack := agent.Ack{Accepted: err == nil}
		if refusal, refused := errors.AsType[*agent.Error](err); refused {
			ack.Code = refusal.Code
			ack.Reason = refusal.Reason
		} else if err != nil {
			return err
		}
		if a.json {
			err = errors.Join(err, a.printJSON(ack))
		} else if ack.Accepted {
			a.printf("accepted\n")
		}
		if ack.Accepted && run.left {
			a.noteLeft(run.ID())
		}
		return err
	}
	return command
}

// pending is [pick] for a run. If that is open, the server's record of it is enough.
func (r reachable) pending(ctx context.Context, id, what string, kinds ...agent.PendingKind) (_ agent.Pending, err error) {
	status := r.status
	if !r.open {
		if status, err = r.Status(ctx); err != nil {
			return agent.Pending{}, err
		}
	}
	return pick(status, id, what, kinds...)
}

func byFlag(command *cobra.Command, by *string) {
	command.Flags().StringVar(by, "by", "", "`WHO` decides (default: your user name)")
}

func (a *app) approvalCommand(approved bool) *cobra.Command {
	approval := agent.Approval{Approved: approved}
	command := &cobra.Command{
		Use:   "deny ID [PENDING]",
		Short: "Refuse a call that waits for approval",
		Args:  cobra.RangeArgs(1, 2),
	}
	if approved {
		command.Use = "approve ID [PENDING]"
		command.Short = "Allow a call that waits for approval"
		command.Flags().StringVar((*string)(&approval.Grant), "grant", "", "also allow later calls of the run: `pattern` or all")
	}
	command.Flags().StringVarP(&approval.Message, "message", "m", "", "`TEXT` to record; the model is told that of a denial")
	command.Flags().StringVar(&approval.Digest, "digest", "", "decide only if the call has this `DIGEST`")
	byFlag(command, &approval.By)
	return a.decision(command, func(ctx context.Context, run reachable, args []string) error {
		pending, err := run.pending(ctx, cmp.Or(args...), "approval", agent.PendingApproval)
		if err != nil {
			return err
		}
		approval.ID = pending.ID
		approval.By = cmp.Or(approval.By, whoami())
		return run.Approve(ctx, approval)
	})
}

func (a *app) answerCommand() *cobra.Command {
	var by string
	command := &cobra.Command{
		Use:   "answer ID [PENDING] TEXT",
		Short: "Answer a run's question",
		Args:  cobra.RangeArgs(2, 3),
	}
	byFlag(command, &by)
	return a.decision(command, func(ctx context.Context, run reachable, args []string) error {
		last := len(args) - 1
		pending, err := run.pending(ctx, cmp.Or(args[:last]...), "an answer", agent.PendingQuestion)
		if err != nil {
			return err
		}
		return run.Answer(ctx, agent.Answer{ID: pending.ID, Text: args[last], By: cmp.Or(by, whoami())})
	})
}

func (a *app) steerCommand() *cobra.Command {
	var key string
	command := &cobra.Command{
		Use:   "steer ID TEXT",
		Short: "Send a message to a live run's model",
		Args:  cobra.ExactArgs(2),
	}
	command.Flags().StringVar(&key, "key", "", "a repeat of a message with this `KEY` is ignored")
	return a.decision(command, func(ctx context.Context, run reachable, args []string) error {
		return run.Steer(ctx, agent.Steer{Text: args[0], Key: key})
	})
}

func (a *app) reconcileCommand() *cobra.Command {
	var r agent.Reconciliation
	command := &cobra.Command{
		Use:   "reconcile ID [PENDING]",
		Short: "Decide an action whose outcome is unknown",
		Long:  "Decide an action whose outcome is unknown. On a terminal this shows the record, and asks for what the flags leave out.",
		Args:  cobra.RangeArgs(1, 2),
	}
	flags := command.Flags()
	flags.StringVar((*string)(&r.Verdict), "verdict", "", "the `VERDICT`: applied, not_applied or abandon; for a sandbox, adopt or abandon")
	flags.StringVar(&r.Digest, "digest", "", "the record's `DIGEST`, as status shows it")
	flags.StringVar(&r.Evidence, "evidence", "", "`TEXT` that says what you checked")
	flags.BoolVar(&r.EffectsStopped, "effects-stopped", false, "attest that nothing of the action is still under way")
	flags.StringVar(&r.Result, "result", "", "`TEXT` to tell the model as the action's result")
	flags.StringVar(&r.SandboxID, "sandbox-id", "", "the `SANDBOX` to adopt")
	byFlag(command, &r.By)
	return a.decision(command, func(ctx context.Context, run reachable, args []string) error {
		pending, err := run.pending(ctx, cmp.Or(args...), "a verdict", agent.PendingEffect, agent.PendingSandbox)
		if err != nil {
			return err
		}
		r.ID = pending.ID
		r.By = cmp.Or(r.By, whoami())
		if r, err = a.complete(ctx, run.ID(), pending, r); err != nil {
			return err
		}
		served, err := a.servedRun(ctx, run)
		if err != nil {
			return err
		}
		return served.Reconcile(ctx, r)
	})
}

// servedRun starts a worker for a local run that has ended, and so has none.
func (a *app) servedRun(ctx context.Context, run reachable) (*client.Run, error) {
	if run.open || !isPrivate(run.queue) {
		return run.Run, nil
	}
	served, err := a.servedClient(ctx)
	if err != nil {
		return nil, err
	}
	return served.Get(run.ID()), nil
}

// complete asks for what the flags have left out of a reconciliation.
func (a *app) complete(ctx context.Context, id string, pending agent.Pending, r agent.Reconciliation) (agent.Reconciliation, error) {
	switch {
	case r.Verdict != "" && r.Digest != "" && r.Evidence != "", pending.Kind == "":
		return r, nil
	case !a.canAsk():
		a.notef("%s", a.advice(id, pending))
		return r, usagef("without a terminal, reconcile needs --verdict, --digest and --evidence")
	}
	// A digest that was given stands, so that a stale one is refused.
	pending.Digest = cmp.Or(r.Digest, pending.Digest)
	discardTyped()
	a.notef("%s", record(id, pending))
	if r.Verdict != "" && r.Evidence != "" {
		if word, err := a.choose(ctx, "Record this as "+string(r.Verdict)+"?", "yes", "no"); word != "yes" {
			return r, errors.Join(err, errUndecided)
		}
	}
	return a.askReconciliation(ctx, pending, r)
}

func (a *app) cancelCommand() *cobra.Command {
	command := &cobra.Command{Use: "cancel ID", Short: "Stop a run", GroupID: groupAct, Args: cobra.ExactArgs(1)}
	command.RunE = func(command *cobra.Command, args []string) error {
		ctx := command.Context()
		run, err := a.reach(ctx, args[0])
		if err == nil {
			err = run.Cancel(ctx)
		}
		if err != nil {
			return err
		}
		if run.left || !run.open {
			result, err := run.Wait(ctx) // a run that was left has only this process to end it
			if err != nil {
				return err
			}
			a.notef("%s", a.summary(result))
		} else {
			a.notef("run %s is stopping\n  for its result: %s\n", run.ID(), a.suggest("wait", run.ID()))
		}
		if a.json {
			return a.printJSON(agent.Ack{Accepted: true})
		}
		return nil
	}
	return command
}
