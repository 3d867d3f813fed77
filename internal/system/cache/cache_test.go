package cache_test

import (
	"strings"
	"testing"

	"github.com/reckon/reckon/internal/system/cache"
)

func TestCacheKeepsWhatWasUsedLastAndFits(t *testing.T) {
	c := cache.New[int](100)
	want := func(kept string) {
		t.Helper()
		for _, key := range []string{"a", "b", "c", "d"} {
			if _, has := c.Get(key); has != strings.Contains(kept, key) {
				t.Errorf("%s is kept: %v; want only %q", key, has, kept)
			}
		}
	}
	c.Add("a", 1, 40)
	c.Add("b", 2, 40)
	c.Add("a", 3, 50)
	want("ab")
	c.Add("c", 4, 40)
	want("bc")
	c.Add("d", 5, 200)
	want("")
}
