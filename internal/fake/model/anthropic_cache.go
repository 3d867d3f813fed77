package model

import (
	"maps"
	"sync"
	"time"
)

const (
	// cacheLookback is how many blocks a mark searches for an entry, its own included.
	cacheLookback = 20
	// minCachedTokens is the size of the smallest prefix that is written.
	minCachedTokens = 1024
)

// promptCache applies Anthropic's rules for prompt caching. The zero value is empty.
type promptCache struct {
	mu      sync.Mutex
	entries map[cacheKey]cacheEntry
}

type cacheKey struct {
	fingerprint string
	settings    string
}

type cacheEntry struct {
	lastUsed time.Time
	lifetime time.Duration
}

// cacheUse counts the tokens of a prompt that were read from the cache, and written to it.
type cacheUse struct {
	read           int
	writtenShort   int
	writtenForHour int
}

// use reads the longest prefix that any mark can find, and writes an entry at each mark.
func (c *promptCache) use(blocks []promptBlock) cacheUse {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil {
		c.entries = map[cacheKey]cacheEntry{}
	}
	now := time.Now()
	maps.DeleteFunc(c.entries, func(_ cacheKey, entry cacheEntry) bool {
		return now.Sub(entry.lastUsed) >= entry.lifetime
	})

	var use cacheUse
	for i, block := range blocks {
		if block.mark != nil {
			use.read = max(use.read, c.lookBack(blocks[:i+1], now))
		}
	}

	cached := use.read
	for _, block := range blocks {
		if block.mark == nil || block.tokens < minCachedTokens {
			continue
		}
		lifetime := max(block.mark.lifetime(), c.entries[block.key].lifetime)
		c.entries[block.key] = cacheEntry{lastUsed: now, lifetime: lifetime}
		written := max(block.tokens-cached, 0)
		cached += written
		if block.mark.lifetime() == time.Hour {
			use.writtenForHour += written
		} else {
			use.writtenShort += written
		}
	}
	return use
}

// lookBack returns the size of the entry nearest to the last block, or zero, and renews that entry.
func (c *promptCache) lookBack(blocks []promptBlock, now time.Time) int {
	for i := len(blocks) - 1; i >= max(len(blocks)-cacheLookback, 0); i-- {
		entry, found := c.entries[blocks[i].key]
		if found {
			entry.lastUsed = now
			c.entries[blocks[i].key] = entry
			return blocks[i].tokens
		}
	}
	return 0
}
