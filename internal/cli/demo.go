package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/spf13/cobra"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/devserver"
	"github.com/reckon/reckon/worker"
)

const demoPatience = 3 * time.Minute

func (a *app) demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:         "demo",
		Short:       "Show two crashes and their recovery; needs no key",
		GroupID:     groupStart,
		Args:        cobra.NoArgs,
		Annotations: map[string]string{standalone: "yes"},
		RunE: func(command *cobra.Command, _ []string) error {
			ctx, cancel := context.WithTimeout(command.Context(), demoPatience)
			defer cancel()
			d := &demo{app: a}
			for _, scene := range []func(context.Context) error{d.setUp, d.recoverCommand, d.reconcileCharge} {
				if err := scene(ctx); err != nil {
					return fmt.Errorf("the demo broke off: %w", err)
				}
			}
			d.say("\nTwo crashes, and nothing was done twice. Now with a real model: reckon run --model MODEL \"PROMPT\"")
			return nil
		},
	}
}

// demo kills real workers in the middle of real actions, and checks what it claims.
type demo struct {
	*app
	stage      *demoStage
	workspace  string
	configFile string
	runs       *client.Client
	worker     *exec.Cmd
}

// say narrates. With --json, standard output is kept for the runs' results.
func (d *demo) say(format string, args ...any) {
	if d.json {
		d.notef(format+"\n", args...)
	} else {
		d.printf(format+"\n", args...)
	}
}

func (d *demo) setUp(ctx context.Context) error {
	if err := devserver.Available(); err != nil {
		return usagef("it needs the embedded server, which this slim build leaves out")
	}
	d.say("The model here is scripted. The Temporal server, the workers, the tools and the crashes are real.")
	dir, err := os.MkdirTemp("", "reckon-demo-")
	if err != nil {
		return err
	}
	d.onExit(func() { d.logFailure("the demo's files were not removed", os.RemoveAll(dir)) })
	d.config.DataDir = filepath.Join(dir, "data")
	d.workspace = filepath.Join(dir, "workspace")
	d.configFile = filepath.Join(dir, "config.json")
	server, err := d.startServer(ctx, devserver.Options{})
	if err != nil {
		return err
	}
	c, err := d.dialOwn(ctx, server.Info)
	if err != nil {
		return err
	}
	d.runs = c.client(agent.DefaultTaskQueue)
	d.stage = newDemoStage()
	d.onExit(d.stage.close)
	d.onExit(d.killWorker)

	config := worker.Config{
		DataDir:        d.config.DataDir,
		WorkspaceRoots: []string{d.workspace},
		Models: map[string]worker.Model{"default": {
			Model:         "scripted",
			BaseURL:       d.stage.url + "/v1",
			ContextWindow: 128_000,
		}},
		MCPServers: map[string]worker.MCPServer{"payments": {URL: d.stage.url + "/mcp"}},
	}
	// The one command is the script's, so the demo need not ask anything of the kernel.
	config.Commands.Confine = new(false)
	config.Permissions.Allow = []string{"*"}
	encoded, err := json.Marshal(config)
	if err != nil {
		return err
	}
	if err := errors.Join(os.WriteFile(d.configFile, encoded, 0o600), os.Mkdir(d.workspace, 0o700)); err != nil {
		return err
	}
	return d.startWorker(ctx)
}

func (d *demo) recoverCommand(ctx context.Context) error {
	d.say("\n1. A worker dies in the middle of a command")
	run, err := d.runs.Start(ctx, "deploy", agent.Request{Prompt: demoDeployPrompt, Workspace: &agent.Workspace{Root: d.workspace}})
	if err != nil {
		return err
	}
	deploys := func() int {
		log, _ := os.ReadFile(filepath.Join(d.workspace, "deploys.log")) // there is none before the first deploy
		return strings.Count(string(log), "\n")
	}
	if _, err := d.until(ctx, run, func(agent.Status) bool { return deploys() > 0 }); err != nil {
		return err
	}
	d.say("   the model runs: %s", demoDeploy)
	if err := d.crash(ctx); err != nil {
		return err
	}
	d.say("   the command has outlived its worker, so the new one collects its real output")
	return d.conclude(ctx, run, "lines in deploys.log", deploys)
}

func (d *demo) reconcileCharge(ctx context.Context) error {
	d.say("\n2. A worker dies after a payment is sent, and before the answer comes")
	run, err := d.runs.Start(ctx, "charge", agent.Request{Prompt: "Charge order 81."})
	if err != nil {
		return err
	}
	if _, err := d.until(ctx, run, func(agent.Status) bool { return d.stage.charged() > 0 }); err != nil {
		return err
	}
	d.say("   the model calls the payment service, over MCP")
	if err := d.crash(ctx); err != nil {
		return err
	}
	status, err := d.until(ctx, run, func(s agent.Status) bool { return s.State == agent.StateNeedsReconciliation })
	if err != nil {
		return err
	}
	pending := status.Pending[0]
	d.say("   nothing proves what happened, so reckon neither retries nor guesses; it stops and asks:\n")
	for line := range strings.Lines(record(run.ID(), pending)) {
		d.say("     %s", strings.TrimSuffix(line, "\n"))
	}
	const evidence = "the payment service lists one charge for order 81"
	d.say("\n   playing the operator, the demo looks the charge up, and does what this would:")
	d.say("     reckon reconcile charge --digest %s --verdict applied --effects-stopped --evidence %q", pending.Digest, evidence)
	err = run.Reconcile(ctx, agent.Reconciliation{
		ID:             pending.ID,
		Digest:         pending.Digest,
		Verdict:        agent.VerdictApplied,
		EffectsStopped: true,
		Evidence:       evidence,
		By:             "demo",
	})
	if err != nil {
		return err
	}
	return d.conclude(ctx, run, "charges at the payment service", d.stage.charged)
}

func (d *demo) until(ctx context.Context, run *client.Run, holds func(agent.Status) bool) (agent.Status, error) {
	return backoff.Retry(ctx, func() (agent.Status, error) {
		now, err := d.connection.lookUp(ctx, run.ID())
		switch {
		case err != nil:
			return now.status, backoff.Permanent(err)
		case holds(now.status):
			return now.status, nil
		case now.status.Result != nil:
			return now.status, backoff.Permanent(errors.New(d.summary(*now.status.Result)))
		}
		return now.status, errors.New("the run has not come that far")
	}, backoff.WithBackOff(backoff.NewConstantBackOff(50*time.Millisecond)))
}

// conclude waits for a run, and counts in the world how often its action happened.
func (d *demo) conclude(ctx context.Context, run *client.Run, what string, count func() int) error {
	result, err := run.Wait(ctx)
	if err != nil {
		return err
	}
	if result.Outcome != agent.Succeeded || count() != 1 {
		return fmt.Errorf("%s%s: %d", d.summary(result), what, count())
	}
	d.say("   the model was told: %s\n   the run succeeded; %s: %d", strings.Join(strings.Fields(result.Text), " "), what, count())
	if d.json {
		return d.printJSON(result)
	}
	return nil
}

func (d *demo) crash(ctx context.Context) error {
	pid := d.worker.Process.Pid
	d.killWorker()
	d.say("   kill -9 %d, and a new worker starts", pid)
	return d.startWorker(ctx)
}

func (d *demo) killWorker() {
	if d.worker != nil {
		// Kill fails if the worker has ended, and Wait reports that it was killed.
		_ = d.worker.Process.Kill()
		_ = d.worker.Wait()
		d.worker = nil
	}
}

func (d *demo) startWorker(ctx context.Context) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	process := exec.CommandContext(ctx, self, "worker", "--address", d.connection.address, "--config", d.configFile, "--log-level", "error")
	// None of the user's keys or settings reach it.
	process.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + filepath.Dir(d.workspace), "TMPDIR=" + os.TempDir()}
	process.Stderr = d.stderr
	output, err := process.StdoutPipe()
	if err != nil {
		return err
	}
	if err := process.Start(); err != nil {
		return err
	}
	d.worker = process
	if _, err := bufio.NewReader(output).ReadString('\n'); err != nil {
		return fmt.Errorf("the worker did not become ready: %w", err)
	}
	return nil
}
