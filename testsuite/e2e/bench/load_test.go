package bench

import (
	"context"
	"math/rand/v2"
	"net/http/httptest"
	"path"
	"regexp"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	temporalclient "go.temporal.io/sdk/client"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/fake/model"
	"github.com/reckon/reckon/internal/observe/logs"
	"github.com/reckon/reckon/testsuite"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

// slowModel streams each reply for so long, and counts the calls.
func slowModel(b *testing.B, length time.Duration, chunks int) (worker.Model, *atomic.Int64) {
	calls := new(atomic.Int64)
	server := httptest.NewServer(&model.Server{Forget: true, Respond: func(model.Request) model.Reply {
		calls.Add(1)
		return model.Reply{Chunks: slices.Repeat([]string{"word "}, chunks), Pause: length / time.Duration(chunks)}
	}})
	b.Cleanup(server.Close)
	return worker.Model{Model: model.Name, BaseURL: server.URL, ContextWindow: 128_000}, calls
}

func startMany(b *testing.B, f *rig.Fleet, howMany int) []*client.Run {
	runs := make([]*client.Run, howMany)
	var starting errgroup.Group
	starting.SetLimit(16)
	for i := range runs {
		starting.Go(func() (err error) {
			runs[i], err = f.Client.Start(b.Context(), "", agent.Request{Prompt: "Go on."})
			return err
		})
	}
	if err := starting.Wait(); err != nil {
		b.Fatal(err)
	}
	return runs
}

func wantEachBoughtOnce(b *testing.B, runs []*client.Run, calls *atomic.Int64) {
	for _, run := range runs {
		rig.Result(b, run, agent.Succeeded)
	}
	again := calls.Load() - int64(len(runs))
	b.ReportMetric(float64(again), "bought-twice")
	if again != 0 {
		b.Errorf("%d calls were bought twice", again)
	}
}

// BenchmarkTwoThousandSlowReplies has one worker find them all queued, with the default limits.
func BenchmarkTwoThousandSlowReplies(b *testing.B) {
	f := rig.NewFleet(b, rig.NewServer(b), nil)
	profile, calls := slowModel(b, 30*time.Second, 30)
	f.Config.Models["default"] = profile
	runs := startMany(b, f, 2000)
	b.ResetTimer()
	w := f.Worker()
	var peak float64
	for calls.Load() < int64(len(runs)) {
		peak = max(peak, residentMB(b, w.PID()))
		time.Sleep(time.Second)
	}
	wantEachBoughtOnce(b, runs, calls)
	b.ReportMetric(max(peak, residentMB(b, w.PID())), "worker-MB")
}

// BenchmarkOutageOfTemporal kills the server for 20 s, in which a hundred replies end.
func BenchmarkOutageOfTemporal(b *testing.B) {
	f := rig.NewFleet(b, rig.NewServer(b), nil)
	profile, calls := slowModel(b, 15*time.Second, 15)
	f.Config.Models["default"] = profile
	f.Worker()
	runs := startMany(b, f, 100)
	rig.Eventually(b, "all are being answered", func() bool { return calls.Load() == 100 })
	f.Server.Kill()
	time.Sleep(20 * time.Second)
	f.Server.Restart(b)
	b.ResetTimer()
	wantEachBoughtOnce(b, runs, calls)
}

// BenchmarkRestart kills a worker at random in a run that writes files. It times from the start of the
// next worker's process to the model's next request.
func BenchmarkRestart(b *testing.B) {
	for _, thought := range []time.Duration{100 * time.Millisecond, 0} {
		b.Run("replies of "+thought.String(), func(b *testing.B) { measureRestarts(b, thought) })
	}
}

func measureRestarts(b *testing.B, thought time.Duration) {
	const kills = 100
	f := rig.NewFleet(b, rig.NewServer(b), nil)
	asked := make(chan time.Time, 1000)
	j := job{Tool: writeFile, Rounds: 1 << 30}
	f.Config.Models["default"] = j.serve(b, func(int) {
		asked <- time.Now()
		time.Sleep(thought)
	})
	request := j.request()
	request.Budget.MaxUnknownCalls = new(kills + 1)
	w := f.Worker()
	f.Start(request)
	random := rand.New(rand.NewPCG(1, 2))
	var times []float64
	for range kills {
		<-asked
		time.Sleep(time.Duration(random.Int64N(int64(400 * time.Millisecond))))
		w.Kill()
		restarted := time.Now()
		w = f.Worker()
		// A request may have been on its way.
		resumed := <-asked
		for resumed.Before(restarted.Add(20 * time.Millisecond)) {
			resumed = <-asked
		}
		times = append(times, resumed.Sub(restarted).Seconds())
	}
	slices.Sort(times)
	b.ReportMetric(times[kills/2], "median-s")
	b.ReportMetric(times[kills*9/10], "p90-s")
	b.ReportMetric(times[kills-1], "worst-s")
}

// BenchmarkBilledActions counts what Temporal Cloud would bill from the first of two 20 s replies to the
// second: activities, timers, heartbeats, updates, signals, queries, upserts and starts.
func BenchmarkBilledActions(b *testing.B) {
	for _, name := range []string{"unwatched", "watched", "watched-over-http"} {
		b.Run(name, func(b *testing.B) {
			var actions atomic.Int64
			marks := make(chan int64, 3)
			scripted := testsuite.NewModel(b, func(r testsuite.ModelRequest) testsuite.Reply {
				marks <- actions.Load()
				reply := testsuite.Use("act", round{N: r.Turn()})
				if r.Turn() == 1 {
					reply.Chunks = slices.Repeat([]string{"word "}, 400)
					reply.Pause = 50 * time.Millisecond
				}
				if r.Turn() == 2 {
					return testsuite.Say("done")
				}
				return reply
			})
			config := worker.Config{TaskQueue: name, HTTP: worker.HTTP{Listen: "127.0.0.1:0"}}
			config.Models = map[string]worker.Model{"default": {Model: model.Name, BaseURL: scripted.URL, ContextWindow: 128_000}}
			agents, w := serveCounting(b, config, &actions, billed)
			if name == "watched-over-http" {
				agents = client.New(nil, client.WithURL(w.URL(), ""))
			}
			run, err := agents.Start(b.Context(), "", agent.Request{Prompt: "Go on.", Stream: true})
			if err != nil {
				b.Fatal(err)
			}
			if name != "unwatched" {
				for _, err := range run.Watch(b.Context(), "") {
					if err != nil {
						b.Fatal(err)
					}
				}
			}
			rig.Result(b, run, agent.Succeeded)
			<-marks
			began := <-marks
			b.ReportMetric(float64(<-marks-began), "actions/round")
		})
	}
}

// serveCounting starts a worker, and returns a client, on a connection that adds up the weight of its calls.
func serveCounting(b *testing.B, config worker.Config, total *atomic.Int64, weigh func(method string, request any) int64) (*client.Client, *worker.Worker) {
	count := func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
		total.Add(weigh(path.Base(method), request))
		return invoke(ctx, method, request, reply, conn, options...)
	}
	options := temporalclient.Options{HostPort: rig.Shared(b).Address, Logger: logs.Temporal(zap.NewNop())}
	options.ConnectionOptions.DialOptions = []grpc.DialOption{grpc.WithChainUnaryInterceptor(count)}
	temporal, err := temporalclient.Dial(options)
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(temporal.Close)
	config.DataDir = b.TempDir()
	w, err := worker.New(temporal, worker.Options{Config: config, Tools: tools})
	if err == nil {
		err = w.Start()
	}
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(w.Stop)
	return client.New(temporal, client.WithTaskQueue(config.TaskQueue)), w
}

func billed(method string, request any) (actions int64) {
	if completed, ok := request.(*workflowservice.RespondWorkflowTaskCompletedRequest); ok {
		for _, command := range completed.GetCommands() {
			if billedCommand.MatchString(command.GetCommandType().String()) {
				actions++
			}
		}
	} else if billedMethod.MatchString(method) {
		actions++
	}
	return actions
}

var (
	billedCommand = regexp.MustCompile(`^(ScheduleActivity|StartTimer|StartChild|SignalExternal|UpsertWorkflowSearch|RecordMarker|ContinueAsNew)`)
	billedMethod  = regexp.MustCompile(`^(RecordActivityTaskHeartbeat|StartWorkflow|Signal|UpdateWorkflowExecution|QueryWorkflow|ExecuteMultiOperation)`)
)
