//go:build crashpoints

package simulation

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/workflow"
	"go.uber.org/zap"

	sdktest "go.temporal.io/sdk/testsuite"

	"github.com/reckon/reckon/activities"
	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/core/config"
	"github.com/reckon/reckon/internal/durable/crashpoint"
	"github.com/reckon/reckon/internal/durable/store/storetest"
	"github.com/reckon/reckon/internal/engine"
	"github.com/reckon/reckon/internal/models/llm"
	"github.com/reckon/reckon/internal/observe/telemetry"
	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/testsuite/internal/activityenv"
)

// The gates at which work waits for the simulation. The store adds one on each side of a commit.
const (
	delivered = "delivered"
	beforeAct = "before-act"
	afterAct  = "after-act"
)

var (
	errKilled = errors.New("the worker was killed")
	errOutage = errors.New("the connection to the database broke")
	metrics   = telemetry.NewMetrics()
)

// process is a worker from its start to its death.
type process struct {
	dir        string
	engine     *engine.Engine
	activities map[string]any
	ctx        context.Context
	stop       context.CancelFunc
	dead       bool
}

func (p *process) RegisterActivityWithOptions(serve any, options activity.RegisterOptions) {
	p.activities[options.Name] = serve
}
func (p *process) RegisterActivity(any)                                         {}
func (p *process) RegisterDynamicActivity(any, activity.DynamicRegisterOptions) {}

func (s *simulation) startProcess(dir string) *process {
	p := &process{dir: dir, activities: map[string]any{}}
	p.ctx, p.stop = context.WithCancel(context.Background())
	storetest.Create(s.t, s.storePath)
	var err error
	p.engine, err = engine.New(p.ctx, engine.Options{
		Config: config.Config{
			DataDir: dir, Store: s.storePath, TaskQueue: agent.DefaultTaskQueue,
			Models: map[string]llm.Profile{"default": {Model: "careful", API: "world", ContextWindow: 100_000}},
		},
		Tools: s.tools, Providers: map[string]provider.Model{"world": s.world},
		Cluster: cluster{s: s}, Metrics: metrics, Log: zap.NewNop(),
	})
	s.must(err)
	activities.Register(p, p.engine)
	s.launch(&delivery{process: p}, func(ctx context.Context) (*commonpb.Payloads, error) { return nil, p.engine.NewSweeper().Run(ctx) })
	return p
}

func (p *process) serves(t *task) bool {
	queue := t.options.TaskQueue
	shared := !strings.HasPrefix(queue, wire.HostQueue(agent.DefaultTaskQueue, ""))
	return !p.dead && (shared || queue == wire.HostQueue(agent.DefaultTaskQueue, p.engine.Host.ID))
}

// kill leaves the process's goroutines waiting at their gates, and releases its locks as its
// death would. The files are found by their inodes, since the directory may have been replaced.
func (s *simulation) kill(p *process) {
	if p.dead {
		return
	}
	p.dead = true
	p.engine.Close()
	files, _ := filepath.Glob(p.dir + "*/effects/*")
	inodes := map[[2]uint64]bool{}
	var stat syscall.Stat_t
	for _, file := range files {
		if syscall.Stat(file, &stat) == nil {
			inodes[[2]uint64{uint64(stat.Dev), stat.Ino}] = true //nolint:unconvert // it is narrower on macOS
		}
	}
	descriptors, err := os.ReadDir("/dev/fd")
	s.must(err)
	for _, descriptor := range descriptors {
		fd, _ := strconv.Atoi(descriptor.Name())
		if syscall.Fstat(fd, &stat) == nil && inodes[[2]uint64{uint64(stat.Dev), stat.Ino}] { //nolint:unconvert // as above
			_ = syscall.Flock(fd, syscall.LOCK_UN)
		}
	}
}

// delivery is one try of a task on a process, or with no task that process's sweep.
type delivery struct {
	process *process
	task    *task
	try     int
	cancel  context.CancelFunc
	// frozenFor counts the steps for which it does not move, and sends no heartbeat.
	frozenFor int
	slept     bool

	// The rest is guarded by the simulation's mutex.
	waiting  []gate
	returned bool
	result   *commonpb.Payloads
	err      error
}

type gate struct {
	name string
	open chan error
}

func (d *delivery) String() string {
	if d.task == nil {
		return "the sweep on " + filepath.Base(d.process.dir)
	}
	return fmt.Sprintf("%s %s/%d.%d on %s", d.task.name, d.task.execution.id, d.task.number, d.try, filepath.Base(d.process.dir))
}

// launch starts work that stops at every gate.
func (s *simulation) launch(d *delivery, work func(context.Context) (*commonpb.Payloads, error)) {
	wait := func(name string) error {
		g := gate{name, make(chan error, 1)}
		s.mutex.Lock()
		d.waiting = append(d.waiting, g)
		s.mutex.Unlock()
		select {
		case err := <-g.open:
			return err
		case <-s.over:
			return errKilled
		}
	}
	var ctx context.Context
	ctx, d.cancel = context.WithCancel(crashpoint.WithGate(d.process.ctx, wait))
	s.deliveries = append(s.deliveries, d)
	go func() {
		var result *commonpb.Payloads
		err := wait(delivered)
		if err == nil {
			result, err = work(ctx)
		}
		s.mutex.Lock()
		defer s.mutex.Unlock()
		d.returned = true
		d.result = result
		d.err = err
	}()
}

// deliver hands a task to a process, through the real adapter and the SDK's converters.
func (s *simulation) deliver(t *task, p *process) *delivery {
	t.tries++
	d := &delivery{process: p, task: t, try: t.tries}
	t.current = d
	s.launch(d, func(ctx context.Context) (*commonpb.Payloads, error) {
		register := func(env *sdktest.TestActivityEnvironment) {
			env.RegisterActivityWithOptions(p.activities[t.name], activity.RegisterOptions{Name: t.name})
		}
		return activityenv.Try{Name: t.name, Input: t.input, Register: register, Describe: d.describe}.Run(ctx, quietSuite())
	})
	return d
}

func (d *delivery) describe(info *activity.Info) {
	t := d.task
	info.WorkflowExecution = workflow.Execution{ID: t.execution.workflowID, RunID: t.execution.id}
	info.ActivityID = strconv.Itoa(t.number)
	info.Attempt = int32(d.try)
	info.ScheduledTime = t.scheduled
}
