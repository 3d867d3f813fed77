// Package bench measures reckon against two baselines on one server. Each figure is a ratio
// taken within one run, with the contenders interleaved.
package bench

import (
	"cmp"
	"context"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/fake/model"
	"github.com/reckon/reckon/testsuite/internal/rig"
	"github.com/reckon/reckon/worker"
)

func TestMain(m *testing.M) {
	rig.Main(m, func(options *worker.Options) { options.Tools = tools })
}

type round struct {
	N    int `json:"n"`
	Size int `json:"size"`
	// Log, if set, is a file that gets a line for each execution.
	Log string `json:"log,omitempty"`
}

// work returns a result of about the size asked for, which begins with the round's number.
func work(_ context.Context, _ agent.Call, in round) (string, error) {
	line := fmt.Sprintf("%d is the number of this round.\n", in.N)
	result := strings.Repeat(line, in.Size/len(line)+1)
	if in.Log == "" {
		return result, nil
	}
	log, err := os.OpenFile(in.Log, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return "", err
	}
	defer log.Close()
	_, err = fmt.Fprintln(log, in.N)
	return result, err
}

var tools = []agent.Tool{
	agent.NewTool("look", "Does nothing, as a read.", work, agent.WithClass(agent.ClassRead)),
	agent.NewTool("act", "Does nothing, as an effect.", work),
}

const writeFile = "write_file"

// job is a run of so many rounds, each a call to one tool.
type job struct {
	Tool         string
	Rounds, Size int
	Log          string
}

func (j job) request() agent.Request {
	unlimited := new(1 << 40)
	var workspace *agent.Workspace
	if j.Tool == writeFile {
		workspace = new(agent.Workspace)
	}
	return agent.Request{
		Workspace: workspace,
		Prompt:    "Go on.", Tools: agent.ToolSet{Only: []string{j.Tool}},
		Budget: agent.Budget{MaxTurns: unlimited, MaxToolCalls: unlimited, MaxPromptTokens: unlimited, MaxCompletionTokens: unlimited},
	}
}

// serve starts a model that drives a job. It counts by the last result, which compaction keeps.
func (j job) serve(b *testing.B, onRound func(n int)) worker.Model {
	server := httptest.NewServer(&model.Server{Forget: true, Respond: func(r model.Request) model.Reply {
		if len(r.Tools) == 0 {
			return model.Say("So far the rounds have gone well.")
		}
		done := 0
		if results := r.Results(); len(results) > 0 {
			number, _, _ := strings.Cut(results[0], " ")
			done, _ = strconv.Atoi(number)
		}
		writes := slices.Contains(r.Tools, writeFile)
		if writes {
			done = r.Turn()
		}
		if onRound(done); done >= j.Rounds {
			return model.Say("done")
		}
		if writes {
			return model.Use(writeFile, fmt.Sprintf(`{"path": "note", "content": "%d"}`, done))
		}
		return model.Use(j.Tool, round{done + 1, j.Size, j.Log})
	}})
	b.Cleanup(server.Close)
	return worker.Model{Model: model.Name, BaseURL: server.URL, ContextWindow: 1_000_000}
}

// race runs the contenders in turn, so many times after a warm-up, and returns each one's median.
func race(laps int, contenders ...func()) []time.Duration {
	times := make([][]time.Duration, len(contenders))
	for lap := range laps + 1 {
		for i, run := range contenders {
			began := time.Now()
			run()
			if lap > 0 {
				times[i] = append(times[i], time.Since(began))
			}
		}
	}
	medians := make([]time.Duration, len(contenders))
	for i, laps := range times {
		medians[i] = median(laps)
	}
	return medians
}

func median[T cmp.Ordered](all []T) T {
	return slices.Sorted(slices.Values(all))[len(all)/2]
}

// residentMB is a process's resident memory.
func residentMB(b *testing.B, pid int) float64 {
	output, err := exec.Command("ps", "-o", "rss=", "-p", strconv.Itoa(pid)).Output()
	kilobytes, bad := strconv.ParseFloat(strings.TrimSpace(string(output)), 64)
	if err != nil || bad != nil {
		b.Errorf("the memory of process %d: %v, %v", pid, err, bad)
	}
	return kilobytes / 1000
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
