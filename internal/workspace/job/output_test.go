package job

import (
	"fmt"
	"strings"
	"testing"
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
		head := whole[:min(kept, len(whole))]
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

func BenchmarkCommand(b *testing.B) {
	for _, name := range []string{"confined", "network", "unconfined"} {
		b.Run(name, func(b *testing.B) {
			place := newPlace(b)
			place.Config = Config{Confine: new(name != "unconfined"), Network: name == "network"}
			place.ClosedPorts = []int{7233}
			for b.Loop() {
				run(b, place, "true")
			}
		})
	}
}

func BenchmarkGibibyteOfOutput(b *testing.B) {
	b.SetBytes(1 << 30)
	for b.Loop() {
		place := newPlace(b)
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
