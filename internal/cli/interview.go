package cli

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"os/user"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
)

// errUndecided means that the person has left a decision for later.
var errUndecided = errors.New("nothing was decided")

func (a *app) canAsk() bool { return isTerminal(os.Stdin) && isTerminal(a.stderr) }

// typed delivers the lines of standard input, from its first use on.
var typed = sync.OnceValue(func() <-chan string {
	lines := make(chan string)
	go func() {
		defer close(lines)
		input := bufio.NewReader(os.Stdin)
		for {
			line, err := input.ReadString('\n')
			if err != nil {
				return
			}
			lines <- strings.TrimSpace(line)
		}
	}()
	return lines
})

// discardTyped keeps what was typed before a question was shown from answering it.
func discardTyped() {
	for more := true; more; {
		select {
		case _, more = <-typed():
		case <-time.After(50 * time.Millisecond):
			return
		}
	}
}

func (a *app) ask(ctx context.Context, prompt string) (string, error) {
	a.notef("%s ", prompt)
	select {
	case line, more := <-typed():
		if !more {
			a.notef("\n")
			return "", io.EOF
		}
		return line, nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// require asks until it gets an answer.
func (a *app) require(ctx context.Context, prompt string) (answer string, err error) {
	for answer == "" && err == nil {
		answer, err = a.ask(ctx, prompt)
	}
	return answer, err
}

// choose asks until it gets one of the words, or a start that only one of them has.
func (a *app) choose(ctx context.Context, prompt string, words ...string) (string, error) {
	for {
		answer, err := a.require(ctx, prompt+" ["+strings.Join(words, "/")+"]")
		if err != nil {
			return "", err
		}
		fitting := slices.DeleteFunc(slices.Clone(words), func(w string) bool { return !strings.HasPrefix(w, strings.ToLower(answer)) })
		if len(fitting) == 1 {
			return fitting[0], nil
		}
	}
}

// whoami is what decisions give as their sender, unless --by says otherwise.
func whoami() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return ""
}

// interview asks for the decision on p, and sends it. It asks again after a refusal.
func (a *app) interview(ctx context.Context, run *client.Run, p agent.Pending) error {
	discardTyped()
	a.notef("%s", record(run.ID(), p))
	for {
		send, err := a.askDecision(ctx, run, p)
		if err != nil {
			return err
		}
		// A decision ends the wait that ctx is tied to, and must still get its answer.
		err = send(context.WithoutCancel(ctx))
		if err == nil || hasCode(err, agent.CodeNotPending) || hasCode(err, agent.CodeRunClosed) {
			return nil
		}
		a.notef("refused: %v\n", err)
	}
}

func (a *app) askDecision(ctx context.Context, run *client.Run, p agent.Pending) (send func(context.Context) error, err error) {
	switch p.Kind {
	case agent.PendingApproval:
		approval, err := a.askApproval(ctx, p)
		return func(ctx context.Context) error { return run.Approve(ctx, approval) }, err
	case agent.PendingQuestion:
		answer, err := a.require(ctx, "Your answer:")
		return func(ctx context.Context) error {
			return run.Answer(ctx, agent.Answer{ID: p.ID, Text: answer, By: whoami()})
		}, err
	default:
		decision, err := a.askReconciliation(ctx, p, agent.Reconciliation{By: whoami()})
		return func(ctx context.Context) error { return run.Reconcile(ctx, decision) }, err
	}
}

func (a *app) askApproval(ctx context.Context, p agent.Pending) (agent.Approval, error) {
	words := []string{"yes", "no", "all"}
	a.notef("  yes allows this call once, and all every call of this run")
	if p.Pattern != "" {
		words = []string{"yes", "no", "pattern", "all"}
		a.notef("; pattern allows %s", p.Pattern)
	}
	a.notef("\n")
	word, err := a.choose(ctx, "Allow it?", words...)
	approval := agent.Approval{ID: p.ID, Digest: p.Digest, By: whoami(), Approved: word != "no"}
	switch word {
	case "no":
		approval.Message, err = a.ask(ctx, "Tell the model why (optional):")
	case "pattern", "all":
		approval.Grant = agent.Grant(word)
	}
	return approval, err
}

// askReconciliation asks for what r lacks.
func (a *app) askReconciliation(ctx context.Context, p agent.Pending, r agent.Reconciliation) (_ agent.Reconciliation, err error) {
	r.ID = p.ID
	r.Digest = p.Digest
	if r.Verdict == "" {
		verdicts := []string{string(agent.VerdictApplied), string(agent.VerdictNotApplied)}
		if p.Kind == agent.PendingSandbox {
			verdicts = []string{string(agent.VerdictAdopt)}
		}
		a.notef("  check before you answer; abandon ends the run as unknown\n")
		word, err := a.choose(ctx, "Verdict?", append(verdicts, string(agent.VerdictAbandon), "later")...)
		if err != nil || word == "later" {
			return r, errors.Join(err, errUndecided)
		}
		r.Verdict = agent.Verdict(word)
	}
	if r.Verdict == agent.VerdictAdopt && r.SandboxID == "" {
		r.SandboxID, err = a.require(ctx, "Which sandbox?")
	}
	if err == nil && r.Evidence == "" {
		r.Evidence, err = a.require(ctx, "What did you check?")
	}
	settles := r.Verdict == agent.VerdictApplied || r.Verdict == agent.VerdictNotApplied
	if err == nil && settles && !r.EffectsStopped {
		if word, err := a.choose(ctx, "Has all of the action stopped?", "yes", "no"); word != "yes" {
			return r, errors.Join(err, errUndecided)
		}
		r.EffectsStopped = true
	}
	return r, err
}
