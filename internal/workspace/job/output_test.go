package job

import (
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/reckon/reckon/internal/text"
)

func TestEndsAreCutLikeTheWholeText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.SampledFrom([]int{0, MaxOutput / 2, MaxOutput - 8, 10 * MaxOutput}).Draw(t, "size")
		unit := rapid.StringN(1, 9, -1).Draw(t, "unit")
		whole := strings.Repeat(unit, size/len(unit)) + rapid.StringN(0, 9, -1).Draw(t, "end")
		kept := rapid.IntRange(MaxOutput/2, 2*MaxOutput).Draw(t, "kept")
		head := whole[:min(MaxOutput/2, len(whole))]
		tail := whole[max(len(whole)-kept, 0):]
		if got := Ends([]byte(head), []byte(tail), int64(len(whole))); got != text.Ends(whole, MaxOutput) {
			t.Fatalf("%d bytes became %d", len(whole), len(got))
		}
	})
}

func TestBinaryOutputBecomesBoundedText(t *testing.T) {
	output := run(t, newPlace(t), "head -c 3000000 /dev/urandom").Output
	if !utf8.ValidString(output) || len(output) > MaxOutput+100 || !strings.Contains(output, "bytes left out") {
		t.Errorf("%d bytes, valid: %t", len(output), utf8.ValidString(output))
	}
}

// BenchmarkCommand has the three take turns.
func BenchmarkCommand(b *testing.B) {
	spent := map[string]time.Duration{}
	place := newPlace(b)
	place.ClosedPorts = []int{7233}
	const laps = 100
	for range laps {
		for _, name := range []string{"confined", "network", "unconfined"} {
			place.Config = Config{Confine: new(name != "unconfined"), Network: name == "network"}
			began := time.Now()
			run(b, place, "true")
			spent[name] += time.Since(began)
		}
	}
	for name, total := range spent {
		b.ReportMetric(total.Seconds()*1000/laps, name+"-ms")
	}
	b.ReportMetric(spent["confined"].Seconds()/spent["unconfined"].Seconds(), "x-unconfined")
}

func BenchmarkGibibyteOfOutput(b *testing.B) {
	b.SetBytes(1 << 30)
	for b.Loop() {
		place := newPlace(b)
		place.Config.Confine = new(false) // or it could not see its supervisor
		runner := start(b, place, "job", Spec{Command: "yes | head -c 1073741824; grep -E 'VmHWM|RssAnon' /proc/$PPID/status"})
		output := must(runner.Wait(b.Context(), "job")).Output
		var memory, private, disk float64
		must(fmt.Sscanf(output[strings.LastIndex(output, "VmHWM"):], "VmHWM: %f kB\nRssAnon: %f", &memory, &private))
		must(fmt.Sscan(ask("du", "-sk", place.Dir), &disk))
		b.ReportMetric(memory/1024, "peak-MiB")
		b.ReportMetric(private/1024, "private-MiB")
		b.ReportMetric(disk, "disk-KiB")
	}
}
