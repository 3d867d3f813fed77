//go:build crashpoints

package simulation

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/durable/crashpoint"
)

// The tools all make a payment, and differ in what reckon may know or do about a lost one.
const (
	blind      = "pay"
	probed     = "pay_probed"
	idempotent = "pay_idempotent"
	guarded    = "pay_approved"
	deferred   = "pay_deferred"
	external   = "pay_external"
	byWorkflow = "pay_by_workflow"
	byActivity = "pay_by_activity"
)

// waitLimit is how long a run waits for a completion.
const waitLimit = 10 * time.Second

// order is a tool's arguments. The model gives each call a new Try.
type order struct {
	Payment int `json:"payment"`
	Try     int `json:"try"`
}

// payment is something that happened.
type payment struct {
	order
	run, key string
}

// world is the bank that the tools act on, the model that calls them, and the oracle that holds
// all that reckon says against what happened.
type world struct {
	seed  int
	tasks []string // the tool for each payment that is wanted

	mutex    sync.Mutex
	payments []payment
	tries    int
	calls    map[int]int // by try: how often its tool was entered
	// denied holds the tries that were said not to have happened, with the words.
	denied map[int]string
	// harmless holds the runs whose result says that they had no side effects.
	harmless map[string]bool
	breaches []string
}

// newWorld has no Temporal tools unless Temporal keeps its records, which are their only proof.
func newWorld(seed int, random *rand.Rand, temporalKeeps bool) *world {
	tools := []string{blind, blind, probed, probed, idempotent, guarded, deferred, external}
	if temporalKeeps {
		tools = append(tools, byWorkflow, byActivity)
	}
	w := &world{seed: seed, calls: map[int]int{}, denied: map[int]string{}, harmless: map[string]bool{}}
	for range 1 + random.IntN(3) {
		w.tasks = append(w.tasks, pick(random, tools...))
	}
	return w
}

func (w *world) breach(format string, args ...any) {
	w.breaches = append(w.breaches, fmt.Sprintf(format, args...))
}

func (w *world) tools() []agent.Tool {
	probe := func(_ context.Context, _ agent.Call, in order) (string, agent.Proof, error) {
		if w.happened(in.Try) {
			return "paid", agent.ProofApplied, nil
		}
		return "", agent.ProofNotApplied, nil
	}
	tool := func(name string, options ...agent.ToolOption) agent.Tool {
		return agent.NewTool(name, "Pay.", w.pay, append(options, agent.WithTimeout(2*time.Second))...)
	}
	look := func(context.Context, agent.Call, order) (string, error) { return "looked", nil }
	return []agent.Tool{
		tool(blind),
		tool(probed, agent.WithProbe(probe)),
		tool(idempotent, agent.WithClass(agent.ClassIdempotent)),
		tool(guarded, agent.WithApproval(func(agent.Call, order) (string, bool) { return "", true })),
		agent.NewTool(deferred, "Pay.", w.payLater, agent.WithTimeout(2*time.Second), agent.WithWait(waitLimit)),
		agent.WorkflowTool[order](byWorkflow, "Pay.", "Pay"),
		agent.ActivityTool[order](byActivity, "Pay.", "Pay"),
		agent.NewTool("look", "Look.", look, agent.WithClass(agent.ClassRead)),
	}
}

// pay ignores its deadline, as the worst of tools do.
func (w *world) pay(ctx context.Context, call agent.Call, in order) (string, error) {
	if err := crashpoint.Pass(ctx, beforeAct); err != nil {
		return "", err
	}
	err := w.transfer(payment{in, call.RunID, call.Key})
	return "paid", errors.Join(err, crashpoint.Pass(ctx, afterAct))
}

func (w *world) transfer(p payment) error {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.calls[p.Try]++
	luck := rand.New(rand.NewPCG(uint64(w.seed), uint64(100*p.Try+w.calls[p.Try]))).IntN(16)
	keyed := w.tasks[p.Payment] == idempotent
	switch {
	case luck == 0, keyed && luck > 10:
		// A closed bank does not look at the key, and so may turn away the repeat of a payment.
		return fmt.Errorf("%w: the bank is closed", agent.ErrRejected)
	case keyed && slices.ContainsFunc(w.payments, func(q payment) bool { return q.key == p.key }):
		return nil
	case luck == 1:
		return errors.New("the connection broke")
	}
	if slices.ContainsFunc(w.payments, func(q payment) bool { return q.Payment == p.Payment }) {
		w.breach("payment %d was made twice", p.Payment)
	}
	if words, said := w.denied[p.Try]; said {
		w.breach("try %d happened after the words %q", p.Try, words)
	}
	if w.harmless[p.run] {
		w.breach("try %d happened after run %s had ended with no side effects", p.Try, p.run)
	}
	w.payments = append(w.payments, p)
	if luck == 2 {
		return errors.New("the connection broke")
	}
	return nil
}

func (w *world) happened(try int) bool {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return slices.ContainsFunc(w.payments, func(p payment) bool { return p.Try == try })
}

// hear checks words that say whether a try has happened.
func (w *world) hear(try int, happened bool, words string) {
	truth := w.happened(try)
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if happened != truth {
		w.breach("for try %d it is %v that it happened, against the words %q", try, truth, words)
	}
	if !happened {
		w.denied[try] = words
	}
}

// hearResult checks a run's result.
func (w *world) hearResult(run string, result agent.Result) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if result.SideEffects == agent.EffectsNone {
		w.harmless[run] = true
		if slices.ContainsFunc(w.payments, func(p payment) bool { return p.run == run }) {
			w.breach("run %s has paid, and says that it had no side effects: %v", run, result.Error)
		}
	}
	if result.Error != nil && result.Error.Code == agent.CodeInternal {
		w.breach("run %s ended for no stated reason: %v", run, result.Error)
	}
}

var tryInText = regexp.MustCompile(`try\W+(\d+)`)

// tryIn returns the try that a summary or arguments name, or 0.
func tryIn(text string) int {
	match := tryInText.FindStringSubmatch(text)
	if match == nil {
		return 0
	}
	try, _ := strconv.Atoi(match[1])
	return try
}

// read returns what words say of a call. As a model would, it takes any error for a call that
// did not happen.
func read(words string, failed bool) (happened, known bool) {
	switch {
	case strings.Contains(strings.ToLower(words), "do not assume"):
		return false, false
	case failed, strings.Contains(words, "did not take effect"):
		return false, true
	}
	return true, true
}

// Ask plays a careful model. It makes each payment that the conversation shows no sign of, and
// tries again only where it is told that a call did not happen.
func (w *world) Ask(ctx context.Context, request provider.Request, _ func(provider.Delta)) (provider.Reply, error) {
	if err := crashpoint.Pass(ctx, "model"); err != nil {
		return provider.Reply{}, &provider.Error{Kind: provider.Rejected, Message: err.Error()}
	}
	orders := map[string]order{}
	failures := map[int]int{}
	mayBeMade := map[int]bool{}
	warned := false
	for _, message := range request.Messages {
		for _, call := range message.Calls {
			var o order
			_ = json.Unmarshal([]byte(call.Arguments), &o)
			orders[call.ID] = o
		}
		warned = warned || strings.Contains(message.Text, "may not show all that was done")
		if strings.HasPrefix(message.Text, "The outcome of the earlier call") && tryIn(message.Text) != 0 {
			if happened, known := read(message.Text, strings.Contains(message.Text, "Error:")); known {
				w.hear(tryIn(message.Text), happened, message.Text)
			}
		}
		if message.Role != provider.Result || message.Tool == "look" {
			continue
		}
		o := orders[message.CallID]
		happened, known := read(message.Text, message.Failed)
		if known {
			w.hear(o.Try, happened, message.Text)
		}
		if known && !happened {
			failures[o.Payment]++
		} else {
			mayBeMade[o.Payment] = true
		}
	}

	reply := provider.Reply{Text: "Done."}
	for payment, tool := range w.tasks {
		if mayBeMade[payment] || failures[payment] >= 2 || warned {
			continue
		}
		reply.Text = ""
		call := w.call(tool, payment)
		reply.Calls = append(reply.Calls, call)
		if (w.seed+payment)%3 == 0 {
			reply.Calls = append(reply.Calls, w.call("look", payment), w.call("look", payment))
		}
		if (w.seed+payment)%2 == 0 {
			break
		}
	}
	return reply, nil
}

func (w *world) call(tool string, payment int) provider.Call {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.tries++
	arguments, _ := json.Marshal(order{Payment: payment, Try: w.tries})
	return provider.Call{ID: fmt.Sprint("call", w.tries), Name: tool, Arguments: string(arguments)}
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }
