package instance_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/reckon/reckon/internal/devserver/instance"
)

// TestMain lets Acquire start this binary as a server that does all but serve.
func TestMain(m *testing.M) {
	if len(os.Args) == 4 && os.Args[1] == "serve" {
		if err := serve(os.Args[2], os.Args[3]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	m.Run()
}

func serve(dir, idleText string) error {
	idle, err := time.ParseDuration(idleText)
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, fmt.Sprint("started-", os.Getpid())), []byte(strings.Join(os.Environ(), "\n")), 0o600); err != nil {
		return err
	}
	owner, err := instance.Own(context.Background(), dir)
	if err != nil {
		return err
	}
	defer owner.Close()
	info, err := owner.Choose(instance.Ports{OrFree: true}, 3)
	if err != nil {
		return err
	}
	if err := owner.Publish(info); err != nil {
		return err
	}
	defer owner.Withdraw()
	return owner.Wait(context.Background(), idle)
}

func acquire(t *testing.T, dir, idle string) *instance.Lease {
	t.Helper()
	lease, err := instance.Acquire(t.Context(), dir, "serve", dir, idle)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { lease.Close() })
	return lease
}

func own(t *testing.T) *instance.Owner {
	t.Helper()
	owner, err := instance.Own(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(owner.Close)
	return owner
}

func awaitExit(t *testing.T, pid int) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); syscall.Kill(pid, 0) == nil; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("server %d is still running", pid)
		}
	}
}

func TestManyCallersStartOneServer(t *testing.T) {
	dir := t.TempDir()
	var callers errgroup.Group
	for range 8 {
		callers.Go(func() error {
			lease, err := instance.Acquire(t.Context(), dir, "serve", dir, "1m")
			if err != nil {
				return err
			}
			return lease.Close()
		})
	}
	if err := callers.Wait(); err != nil {
		t.Fatal(err)
	}
	if started, _ := filepath.Glob(filepath.Join(dir, "started-*")); len(started) != 1 {
		t.Errorf("started %v, want one server", started)
	}
}

func TestServerGetsNeitherSecretsNorTheTerminalsSignals(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "sk-secret")
	dir := t.TempDir()
	lease := acquire(t, dir, "1m")
	env, err := os.ReadFile(filepath.Join(dir, fmt.Sprint("started-", lease.PID)))
	if err != nil || strings.Contains(string(env), "sk-secret") {
		t.Errorf("the server's environment is %q, %v", env, err)
	}
	if group, _ := syscall.Getpgid(lease.PID); group == syscall.Getpgrp() {
		t.Error("the server is in its starter's process group")
	}
}

func TestServerStaysUntilTheLastLeaseIsClosed(t *testing.T) {
	dir := t.TempDir()
	first := acquire(t, dir, "1ms")
	second := acquire(t, dir, "1ms")
	first.Close()
	time.Sleep(400 * time.Millisecond) // several chances to leave wrongly
	if info, err := instance.Find(dir); err != nil || info.PID != first.PID {
		t.Fatalf("Find = %v, %v; want the leased server %d", info, err, first.PID)
	}
	second.Close()
	awaitExit(t, first.PID)
	if _, err := instance.Find(dir); !errors.Is(err, instance.ErrNotRunning) {
		t.Errorf("Find after the exit: %v", err)
	}
}

func TestLeaseWaitsForAServerThatIsLeaving(t *testing.T) {
	dir := t.TempDir()
	leaving, err := instance.Own(t.Context(), dir)
	if err == nil {
		err = errors.Join(leaving.Publish(instance.Info{PID: os.Getpid()}), leaving.Wait(t.Context(), time.Nanosecond))
	}
	if err != nil {
		t.Fatal(err)
	}
	time.AfterFunc(100*time.Millisecond, leaving.Close)
	if lease := acquire(t, dir, "1m"); lease.PID == os.Getpid() {
		t.Error("leased the server that had decided to exit")
	}
}

func TestKilledServerIsReplaced(t *testing.T) {
	dir := t.TempDir()
	killed := acquire(t, dir, "1m")
	if err := syscall.Kill(killed.PID, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	awaitExit(t, killed.PID)
	if err := instance.Stop(t.Context(), dir); !errors.Is(err, instance.ErrNotRunning) {
		t.Errorf("Stop of a killed server: %v", err)
	}
	next := acquire(t, dir, "1m")
	if next.PID == killed.PID || next.Address() != killed.Address() {
		t.Errorf("after %+v came %+v; want a new server at the old address", killed.Info, next.Info)
	}
}

func TestStopEndsALeasedServer(t *testing.T) {
	dir := t.TempDir()
	lease := acquire(t, dir, "0")
	if err := instance.Stop(t.Context(), dir); err != nil {
		t.Fatal(err)
	}
	awaitExit(t, lease.PID)
}

func TestServerExitsWhenItsDirectoryIsDeleted(t *testing.T) {
	dir := t.TempDir()
	lease := acquire(t, dir, "0")
	if err := os.RemoveAll(dir); err != nil {
		t.Fatal(err)
	}
	awaitExit(t, lease.PID)
}

func TestSecondServerIsToldOfTheFirst(t *testing.T) {
	dir := t.TempDir()
	lease := acquire(t, dir, "1m")
	_, err := instance.Own(t.Context(), dir)
	if running, ok := errors.AsType[*instance.RunningError](err); !ok || running.PID != lease.PID {
		t.Errorf("Own: %v; want server %d named", err, lease.PID)
	}
}

func TestFailedStartReportsTheServersWords(t *testing.T) {
	dir := t.TempDir()
	_, err := instance.Acquire(t.Context(), dir, "serve", dir, "soon")
	if err == nil || !strings.Contains(err.Error(), `invalid duration "soon"`) {
		t.Errorf("Acquire: %v", err)
	}
}

func TestTakenPortIsNamedOrReplaced(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	taken := listener.Addr().(*net.TCPAddr).Port

	if _, err := own(t).Choose(instance.Ports{UIPort: taken}, 3); err == nil || !strings.Contains(err.Error(), "port "+strconv.Itoa(taken)+" is taken") {
		t.Errorf("a fixed port: %v", err)
	}
	info, err := own(t).Choose(instance.Ports{Port: taken, OrFree: true}, 3)
	if distinct := slices.Compact(slices.Sorted(slices.Values(info.Ports))); err != nil || len(distinct) != 5 || slices.Contains(distinct, taken) {
		t.Errorf("ports %v, %v; want five, without %d", info.Ports, err, taken)
	}
}

// A connection that asks for the port by number is refused it for the same reason as one that takes any.
func TestChosenPortsAreKeptForTheServer(t *testing.T) {
	elsewhere, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer elsewhere.Close()
	info, err := own(t).Choose(instance.Ports{}, 3)
	if err != nil {
		t.Fatal(err)
	}
	for _, port := range info.Ports {
		chosen := &net.TCPAddr{IP: net.ParseIP(instance.Host), Port: port}
		stranger := net.Dialer{LocalAddr: chosen}
		if connection, err := stranger.Dial("tcp", elsewhere.Addr().String()); err == nil {
			t.Errorf("another connection has taken port %d", port)
			defer connection.Close()
		}
		listener, err := net.ListenTCP("tcp", chosen)
		if err != nil {
			t.Fatalf("the server cannot have its port: %v", err)
		}
		defer listener.Close()
	}
}
