//go:build crashpoints

package simulation

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.temporal.io/sdk/temporal"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/wire"
)

// maxSteps is far more than any schedule needs to end.
const maxSteps = 5000

// simulation is one schedule. Only one thing moves at a time, and the seed chooses which.
type simulation struct {
	t      *testing.T
	random *rand.Rand
	dir    string
	world  *world
	tools  []agent.Tool
	story  []string
	seen   map[string]bool

	session   string
	onUnknown agent.OnUnknown
	storePath string
	processes []*process
	faults    faults

	ids        int
	executions []*execution
	current    *execution
	// heard is set once the current execution's end has been dealt with.
	heard bool
	// refused holds the tries whose denial was acknowledged.
	refused map[int]bool

	children []*child
	// served holds the keys of the external calls that were made, and confirmations counts completions by key.
	served        map[string]bool
	confirmations map[string]int

	deliveries []*delivery
	over       chan struct{}
	mutex      sync.Mutex
	signals    []signal
}

func newSimulation(t *testing.T, seed int, dir string) *simulation {
	// The bubble's clock starts in the past, and files have real times.
	time.Sleep(time.Until(time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)))
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	s := &simulation{
		t: t, random: random, dir: dir, seen: map[string]bool{}, refused: map[int]bool{},
		session: pick(random, "", "chat", "chat"), onUnknown: pick(random, "", "", "", agent.Stop),
		storePath: filepath.Join(dir, "store.db"), over: make(chan struct{}),
	}
	s.served = map[string]bool{}
	s.confirmations = map[string]int{}
	s.faults = chooseFaults(random)
	losesTemporal := slices.ContainsFunc(s.faults.losses, func(f fault) bool { return f.name == restoreTemporal.name })
	s.world = newWorld(seed, random, !losesTemporal)
	s.tools = s.world.tools()
	if s.faults.storeInDataDir {
		s.storePath = filepath.Join(dir, "a", "store.db")
	}
	for _, name := range []string{"a", "b"}[:s.faults.hosts] {
		s.must(os.MkdirAll(filepath.Join(dir, name), 0o700))
		s.processes = append(s.processes, s.startProcess(filepath.Join(dir, name)))
	}
	return s
}

func (s *simulation) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatalf("seed %d: %v", s.world.seed, err)
	}
}

func (s *simulation) tell(format string, args ...any) {
	s.story = append(s.story, fmt.Sprintf(format, args...))
}

// run plays a run under faults, and then another in its session that picks up what is left.
func (s *simulation) run() {
	s.startRun("first")
	s.runToEnd()
	if s.heard && s.session != "" && s.faults.leaveAWitness(s) {
		s.faults.left = min(s.faults.left, 1)
		s.faults.losses = nil
		s.startRun("second")
		s.runToEnd()
	}
	for s.step(func() bool {
		return !slices.ContainsFunc(s.deliveries, s.mayMove) && !slices.ContainsFunc(s.children, (*child).running)
	}) {
	}
	s.checkStoredResults()
}

func (s *simulation) runToEnd() {
	for steps := 0; s.step(s.ended); steps++ {
		if steps == maxSteps {
			s.world.breach("the run neither ends nor waits for a person: %+v", s.current.status())
			return
		}
	}
}

// ended leaves room for a fault that comes after the run's end.
func (s *simulation) ended() bool {
	return s.heard && (s.faults.left == 0 || s.random.IntN(3) == 0)
}

// mayMove reports whether an activity of a living process has yet to return.
func (s *simulation) mayMove(d *delivery) bool {
	return d.task != nil && !d.returned && !d.process.dead
}

// step makes one thing happen, unless all is done.
func (s *simulation) step(done func() bool) bool {
	synctest.Wait()
	if s.current.closed && !s.heard {
		s.hearEnd()
		return true
	}
	if done() {
		return false
	}
	for _, d := range s.deliveries {
		d.frozenFor = max(d.frozenFor-1, 0)
	}
	if s.injectFault() {
		return true
	}
	if moves := s.moves(); len(moves) > 0 {
		pick(s.random, moves...)()
	} else if !s.decide() {
		s.passTime(time.Second)
	}
	return true
}

func (s *simulation) hearEnd() {
	x := s.current
	s.heard = true
	switch {
	case x.next != nil:
		s.seen["continued"] = true
		s.execute(s.newID(), start{workflowID: x.workflowID, first: x.first, continues: x.id, input: x.next.Input}, nil)
	case x.result != nil:
		code := cmp.Or(x.result.Error, &agent.Error{}).Code
		s.tell("%s ends %s, with side effects %s (%s)", x.id, x.result.Outcome, x.result.SideEffects, code)
		s.seen[string(x.result.Outcome)] = true
		s.world.hearResult(x.workflowID, *x.result)
	case !x.terminated:
		s.world.breach("execution %s closed with no result: %v", x.id, x.env.GetWorkflowError())
	}
}

// moves lists what could happen next if nothing went wrong.
func (s *simulation) moves() (moves []func()) {
	for i, p := range s.processes {
		if p.dead {
			moves = append(moves, func() {
				s.tell("%s starts", filepath.Base(p.dir))
				s.processes[i] = s.startProcess(p.dir)
			})
		}
	}
	for _, d := range s.deliveries {
		if len(d.waiting) > 0 && !d.process.dead && d.frozenFor == 0 {
			moves = append(moves, func() { s.release(d, nil) })
		}
	}
	for _, t := range s.openTasks() {
		switch d := t.current; {
		case t.name == startChild:
			moves = append(moves, func() { s.startChild(t) })
		case d == nil:
			for _, p := range s.processes {
				if p.serves(t) {
					moves = append(moves, func() { s.faults.onDelivery(s, s.deliver(t, p)) })
				}
			}
		case d.process.dead || d.frozenFor > 0:
			moves = append(moves, func() { s.timeOut(t) })
		case d.returned:
			moves = append(moves, func() { s.report(d) })
		}
	}
	if len(s.signals) > 0 {
		moves = append(moves, func() {
			if s.signals[0].workflowID == s.current.workflowID {
				s.send(s.signals[0].name, wire.None{})
			}
			s.signals = s.signals[1:]
		})
	}
	return append(moves, s.movesOutside()...)
}

func (s *simulation) release(d *delivery, err error) {
	g := d.waiting[0]
	d.waiting = d.waiting[1:]
	if d.task != nil || err != nil {
		s.tell("%s passes %s (error: %v)", d, g.name, err)
	}
	g.open <- err
}

func (s *simulation) report(d *delivery) {
	s.tell("%s returns %s", d, describe(d))
	if d.task.name == string(wire.Decide) && d.err == nil {
		s.hearAcknowledgement(d)
	}
	s.end(d.task, event{result: d.result, err: d.err})
}

// describe leaves out the random names in a result, so that a seed's story is always the same.
func describe(d *delivery) string {
	if failure, ok := errors.AsType[*temporal.ApplicationError](d.err); ok {
		return failure.Type() + ": " + text.Clip(failure.Message(), 60)
	}
	var flags struct {
		Lost, Stale, Final bool
		Pending            *struct{ Kind, Tool string }
		Next               int
	}
	_ = payloads.FromPayloads(d.result, &flags)
	encoded, _ := json.Marshal(flags)
	return string(encoded)
}

// checkStoredResults covers the runs that were terminated, whose result is only in the store.
func (s *simulation) checkStoredResults() {
	for _, id := range []string{"first", "second"} {
		if run, found := s.storedRun(id); found && !run.Live() && s.faults.leaveAWitness(s) {
			s.world.hearResult(id, run.Result)
		}
	}
}

func (s *simulation) storedRun(id string) (run store.Run, found bool) {
	opened, err := store.Open(s.t.Context(), s.storePath)
	s.must(err)
	defer opened.Close()
	s.must(opened.Read(s.t.Context(), func(tx *store.Tx) error {
		run, found = tx.FindLatestRun(id)
		return nil
	}))
	return run, found
}

// close lets every goroutine run out, with no more effect on the world.
func (s *simulation) close() {
	if s.current != nil {
		s.current.terminate()
	}
	for _, p := range s.processes {
		s.kill(p)
	}
	close(s.over)
	for _, d := range s.deliveries {
		d.process.stop()
	}
	time.Sleep(time.Minute)
}
