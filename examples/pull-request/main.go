// Pull-request has an agent fix a bug in a repository, and push a branch once the test passes.
// The repository is on a git server that the program starts, behind a token that only the
// worker's credentials function knows.
//
//	reckon dev --no-worker &
//	OPENAI_API_KEY=… RECKON_MODEL=… go run ./examples/pull-request
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"

	temporalclient "go.temporal.io/sdk/client"
	temporallog "go.temporal.io/sdk/log"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/worker"
)

var files = map[string]string{
	"greet.sh": "echo \"Helo, $1\"\n",
	"test.sh":  "test \"$(sh greet.sh world)\" = 'Hello, world'\n",
}

func main() {
	if err := demonstrate(); err != nil {
		log.Fatal(err)
	}
}

func demonstrate() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	dir, err := os.MkdirTemp("", "pull-request-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	token := rand.Text()
	host, err := startGitHost(filepath.Join(dir, "git"), token, files)
	if err != nil {
		return err
	}
	defer host.Close()

	quiet := temporallog.NewStructuredLogger(slog.New(slog.DiscardHandler))
	temporal, err := temporalclient.DialContext(ctx, temporalclient.Options{HostPort: os.Getenv("TEMPORAL_ADDRESS"), Logger: quiet})
	if err != nil {
		return fmt.Errorf("%w; start Temporal with `reckon dev --no-worker`", err)
	}
	defer temporal.Close()

	config, err := worker.LoadConfig("")
	if err != nil {
		return err
	}
	config.DataDir = filepath.Join(dir, "data")
	config.TaskQueue = filepath.Base(dir)
	config.Git.Allow = []string{host.URL}
	w, err := worker.New(temporal, worker.Options{Config: config, Credentials: credentials(token)})
	if err != nil {
		return err
	}
	if err := w.Start(); err != nil {
		return err
	}
	defer w.Stop()

	pushed, err := fix(ctx, client.New(temporal, client.WithTaskQueue(config.TaskQueue)), host.repositoryURL())
	if err != nil {
		return err
	}
	commits, err := host.git("", "log", "--patch", pushed.Base+".."+pushed.Branch)
	fmt.Printf("Branch %s is ready for a pull request:\n\n%s\n", pushed.Branch, commits)
	return err
}

// credentials is where a service would mint a short-lived token for the tenant's repository.
func credentials(token string) func(context.Context, agent.Credential) (string, error) {
	return func(_ context.Context, wanted agent.Credential) (string, error) {
		switch {
		case wanted.Kind != agent.CredentialGit:
			return "", nil // the worker's environment has the model's key
		case wanted.Scope.Tenant != "acme":
			return "", errors.New("this tenant has connected no repository")
		}
		return token, nil
	}
}

func fix(ctx context.Context, agents *client.Client, url string) (*agent.GitResult, error) {
	run, err := agents.Start(ctx, "", agent.Request{
		Prompt:    "Fix the greeting so that test.sh passes",
		Scope:     agent.Scope{Tenant: "acme", Project: "greeter", Session: "greeting"},
		Workspace: &agent.Workspace{Git: &agent.Git{URL: url, Ref: "main", Push: "fix/greeting"}},
		Checks:    []agent.Check{{Name: "test", Command: "sh test.sh"}},
	})
	if err != nil {
		return nil, err
	}
	log.Printf("started run %s", run.ID())
	result, err := run.Wait(ctx)
	if err == nil && result.Outcome != agent.Succeeded {
		err = fmt.Errorf("the run ended %s: %w", result.Outcome, result.Error)
	}
	return result.Git, err
}
