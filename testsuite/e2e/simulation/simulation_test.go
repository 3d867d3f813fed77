//go:build crashpoints

package simulation

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/reckon/reckon/testsuite/internal/rig"
)

var (
	onlySeed  = flag.Int("seed", 0, "run only this schedule, and print all that happens in it")
	firstSeed = flag.Int("first", 1, "the seed of the first schedule")
	howMany   = flag.Int("schedules", schedules, "how many schedules to run")
)

// play runs one schedule in a bubble of skipped time.
func play(t *testing.T, seed int) (s *simulation) {
	// A run of the real binary syncs to a disk. Here that would only cost time.
	dir, err := os.MkdirTemp("/dev/shm", "reckon")
	if err != nil {
		dir = t.TempDir()
	}
	defer os.RemoveAll(dir)
	synctest.Test(t, func(t *testing.T) {
		s = newSimulation(t, seed, dir)
		defer s.close()
		if *onlySeed != 0 {
			defer func() { t.Log("\n" + strings.Join(s.story, "\n")) }()
		}
		s.run()
	})
	return s
}

func TestNoScheduleBreaksThePromise(t *testing.T) {
	if *onlySeed != 0 {
		s := play(t, *onlySeed)
		for _, breach := range s.world.breaches {
			t.Error(breach)
		}
		return
	}
	var mutex sync.Mutex
	seen := map[string]int{}
	t.Run("shards", func(t *testing.T) {
		shards := runtime.GOMAXPROCS(0)
		for shard := range shards {
			t.Run(fmt.Sprint(shard), func(t *testing.T) {
				t.Parallel()
				for seed := *firstSeed + shard; seed < *firstSeed+*howMany; seed += shards {
					s := play(t, seed)
					if len(s.world.breaches) > 0 {
						t.Errorf("%s\n\tto see it again: -run %s -seed %d", s.world.breaches[0], "NoSchedule", seed)
					}
					mutex.Lock()
					for event := range maps.Keys(s.seen) {
						seen[event]++
					}
					mutex.Unlock()
				}
			})
		}
	})
	t.Logf("schedules with each event: %v", seen)
	// Schedules in which nothing happens would pass too.
	for _, event := range append(faultNames(), "succeeded", "canceled", "unknown", "reconciled", "approved", "denied", "continued", "completed", "child ended") {
		if seen[event] == 0 && *howMany >= 200 {
			t.Errorf("no schedule had the event %q", event)
		}
	}
}

func TestEachGuardIsNeeded(t *testing.T) {
	rig.Long(t)
	const most = 3000
	for _, guard := range []string{"claim", "fence", "lock", "position"} {
		t.Run(guard, func(t *testing.T) {
			t.Setenv("RECKON_MUTATION", guard)
			for seed := 1; seed <= most; seed++ {
				if s := play(t, seed); len(s.world.breaches) > 0 {
					t.Logf("seed %d: %s", seed, s.world.breaches[0])
					t.Setenv("RECKON_MUTATION", "")
					if len(play(t, seed).world.breaches) > 0 {
						t.Error("that schedule fails with the guard too")
					}
					return
				}
			}
			t.Errorf("%d schedules passed without it", most)
		})
	}
}

func TestSeedGivesTheSameSchedule(t *testing.T) {
	for seed := 1; seed <= 5; seed++ {
		first, second := play(t, seed), play(t, seed)
		if a, b := strings.Join(first.story, "\n"), strings.Join(second.story, "\n"); a != b {
			t.Errorf("seed %d gave\n%s\n\nand then\n%s", seed, a, b)
		}
	}
}
