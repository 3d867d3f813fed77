package bench

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/fake/model"
	"github.com/reckon/reckon/worker"
)

// BenchmarkThousandWatchers has 20 watchers follow each of 50 runs, half of them on each of two workers. A
// chunk of text comes four times a second, and says when it was written.
func BenchmarkThousandWatchers(b *testing.B) {
	const runs, each, chunks = 50, 20, 40
	begin := make(chan struct{})
	scripted := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { writeTimes(w, r, begin, chunks) }))
	b.Cleanup(scripted.Close)
	var calls atomic.Int64
	config := worker.Config{Store: filepath.Join(b.TempDir(), "store.db"), TaskQueue: "watchers", HTTP: worker.HTTP{Listen: "127.0.0.1:0"}}
	config.Models = map[string]worker.Model{"default": {Model: model.Name, BaseURL: scripted.URL, ContextWindow: 128_000}}
	count := func(method string, _ any) int64 { return onlyAskedForWatchers[method] }
	var apis []*client.Client
	for range 2 {
		_, w := serveCounting(b, config, &calls, count)
		apis = append(apis, client.New(nil, client.WithURL(w.URL(), "")))
	}

	var connected, ended sync.WaitGroup
	delays := make([][]time.Duration, runs*each)
	ids := make([]string, runs)
	for i := range runs {
		run, err := apis[0].Start(b.Context(), "", agent.Request{Prompt: "Go on.", Stream: true})
		expect.NoError(b, err)
		for range run.Watch(b.Context(), "") {
			break // it has been admitted
		}
		ids[i] = run.ID()
	}
	calls.Store(0)
	for i := range delays {
		connected.Add(1)
		ended.Go(func() { delays[i] = delaysOf(b, apis[i%2].Get(ids[i/each]), sync.OnceFunc(connected.Done)) })
	}
	connected.Wait()
	close(begin)
	ended.Wait()
	all := slices.Sorted(slices.Values(slices.Concat(delays...)))
	b.ReportMetric(milliseconds(all[len(all)/2]), "median-ms")
	b.ReportMetric(milliseconds(all[len(all)*9/10]), "p90-ms")
	b.ReportMetric(float64(len(all))/(runs*each*chunks), "chunks-seen")
	b.ReportMetric(float64(calls.Load()), "temporal-calls")
}

// onlyAskedForWatchers are the methods of Temporal that a worker which only serves runs does not call for each.
var onlyAskedForWatchers = map[string]int64{
	"DescribeWorkflowExecution": 1, "QueryWorkflow": 1, "GetWorkflowExecutionHistory": 1, "ExecuteMultiOperation": 1, "DescribeTaskQueue": 1,
}

func writeTimes(w http.ResponseWriter, r *http.Request, begin <-chan struct{}, chunks int) {
	select {
	case <-begin:
	case <-r.Context().Done():
		return
	}
	const pause = 250 * time.Millisecond
	time.Sleep(rand.N(pause))
	w.Header().Set("Content-Type", "text/event-stream")
	for range chunks {
		fmt.Fprintf(w, "data: {\"choices\": [{\"delta\": {\"content\": \"%d \"}}]}\n\n", time.Now().UnixMicro())
		_ = http.NewResponseController(w).Flush()
		time.Sleep(pause)
	}
	fmt.Fprint(w, "data: {\"choices\": [{\"delta\": {}, \"finish_reason\": \"stop\"}]}\n\ndata: [DONE]\n\n")
}

func delaysOf(b *testing.B, run *client.Run, connected func()) (delays []time.Duration) {
	var rest string
	for event, err := range run.Watch(b.Context(), "") {
		connected()
		if err != nil {
			b.Error(err)
		}
		if event.Type != agent.EventText {
			continue
		}
		words := strings.Split(rest+event.Data.Text, " ")
		rest = words[len(words)-1]
		for _, word := range words[:len(words)-1] {
			written, _ := strconv.ParseInt(word, 10, 64)
			delays = append(delays, time.Since(time.UnixMicro(written)))
		}
	}
	return delays
}
