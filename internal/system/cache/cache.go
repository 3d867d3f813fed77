// Package cache keeps the values that were used last, up to a total size.
package cache

import (
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// Cache is safe for concurrent use.
type Cache[T any] struct {
	mutex   sync.Mutex
	entries *simplelru.LRU[string, entry[T]]
	// left is how many more bytes there is room for.
	left int
}

type entry[T any] struct {
	value T
	size  int
}

// New returns a cache with room for so many bytes.
func New[T any](bytes int) *Cache[T] {
	c := &Cache[T]{left: bytes}
	// Only a count below 1 is refused.
	c.entries, _ = simplelru.NewLRU(math.MaxInt, func(_ string, gone entry[T]) { c.left += gone.size })
	return c
}

// Get returns a key's value, if it is kept.
func (c *Cache[T]) Get(key string) (T, bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	found, kept := c.entries.Get(key)
	return found.value, kept
}

// Add keeps a value of a size, at the cost of those that have gone unused for longest.
func (c *Cache[T]) Add(key string, value T, size int) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.entries.Remove(key)
	size += len(key)
	c.entries.Add(key, entry[T]{value: value, size: size})
	c.left -= size
	for c.left < 0 {
		c.entries.RemoveOldest()
	}
}

// Remove forgets a key.
func (c *Cache[T]) Remove(key string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.entries.Remove(key)
}
