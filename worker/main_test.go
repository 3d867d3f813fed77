package worker_test

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.temporal.io/api/namespace/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	temporalworker "go.temporal.io/sdk/worker"
	"go.uber.org/goleak"
	"google.golang.org/grpc"

	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/worker"
)

func TestMain(m *testing.M) {
	temporalworker.SetBinaryChecksum("test")
	// What the developer has configured for real work must not reach a test.
	for _, name := range []string{"RECKON_MODEL", "RECKON_CONFIG", "RECKON_STORE", "RECKON_DATA_DIR"} {
		_ = os.Unsetenv(name)
	}
	goleak.VerifyTestMain(m)
}

// idleTemporal is a server on loopback that has no work for anyone, and notes who asks for some.
type idleTemporal struct {
	workflowservice.UnimplementedWorkflowServiceServer
	client client.Client
	port   int
	down   atomic.Bool
	// Set this before the worker starts.
	lacksNamespace bool

	mutex sync.Mutex
	// polls counts those under way, by "workflow QUEUE" and "activity QUEUE".
	polls map[string]int
}

func newTemporal(t *testing.T) *idleTemporal {
	listener := listen(t)
	s := &idleTemporal{port: listener.Addr().(*net.TCPAddr).Port, polls: map[string]int{}}

	server := grpc.NewServer()
	workflowservice.RegisterWorkflowServiceServer(server, s)

	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)

	var err error
	s.client, err = client.DialContext(t.Context(), client.Options{
		HostPort: listener.Addr().String(),
		Logger:   log.NewStructuredLogger(slog.New(slog.DiscardHandler)),
	})
	expect.NoError(t, err)
	t.Cleanup(s.client.Close)
	return s
}

func (s *idleTemporal) GetSystemInfo(context.Context, *workflowservice.GetSystemInfoRequest) (*workflowservice.GetSystemInfoResponse, error) {
	return &workflowservice.GetSystemInfoResponse{}, nil
}

func (s *idleTemporal) DescribeNamespace(context.Context, *workflowservice.DescribeNamespaceRequest) (*workflowservice.DescribeNamespaceResponse, error) {
	if s.lacksNamespace {
		return nil, serviceerror.ToStatus(serviceerror.NewNamespaceNotFound("default")).Err()
	}
	return &workflowservice.DescribeNamespaceResponse{NamespaceInfo: &namespace.NamespaceInfo{Name: "default"}}, nil
}

func (s *idleTemporal) PollWorkflowTaskQueue(ctx context.Context, r *workflowservice.PollWorkflowTaskQueueRequest) (*workflowservice.PollWorkflowTaskQueueResponse, error) {
	return nil, s.hold(ctx, "workflow "+r.GetTaskQueue().GetName())
}

func (s *idleTemporal) PollActivityTaskQueue(ctx context.Context, r *workflowservice.PollActivityTaskQueueRequest) (*workflowservice.PollActivityTaskQueueResponse, error) {
	return nil, s.hold(ctx, "activity "+r.GetTaskQueue().GetName())
}

func (s *idleTemporal) hold(ctx context.Context, poll string) error {
	s.count(poll, 1)
	defer s.count(poll, -1)
	<-ctx.Done()
	return ctx.Err()
}

// count adds to the polls under way, and returns how many there are then.
func (s *idleTemporal) count(poll string, more int) int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.polls[poll] += more
	return s.polls[poll]
}

func (s *idleTemporal) isPolled(poll string) bool { return s.count(poll, 0) > 0 }

// newWorker returns a worker that is not started, and that is stopped when the test ends.
func newWorker(t *testing.T, temporal *idleTemporal, options worker.Options) *worker.Worker {
	t.Helper()
	w, err := worker.New(temporal.client, options)
	expect.NoError(t, err)
	t.Cleanup(w.Stop)
	return w
}

func inTempDir(t *testing.T) worker.Options {
	return worker.Options{Config: worker.Config{DataDir: t.TempDir()}}
}

func listen(t *testing.T) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	expect.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func writeFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "reckon.yaml")
	expect.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func exists(path ...string) bool {
	_, err := os.Stat(filepath.Join(path...))
	return err == nil
}

func (s *idleTemporal) DescribeTaskQueue(context.Context, *workflowservice.DescribeTaskQueueRequest) (*workflowservice.DescribeTaskQueueResponse, error) {
	if s.down.Load() {
		return nil, errors.New("it is not serving")
	}
	return new(workflowservice.DescribeTaskQueueResponse), nil
}
