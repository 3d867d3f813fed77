package model

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"time"
)

const maxCacheMarks = 4

// prompt is a request to Anthropic as one row of blocks: tools, system prompt, messages. Signatures
// and cache entries are both bound to a prefix of it.
type prompt struct {
	hash   hash.Hash
	blocks []promptBlock
	// settings is a part of the cache key of each block that is added from now on. A change of
	// tool_choice or of thinking voids the cached messages, but not the tools or a signature.
	settings string
}

// promptBlock describes the prefix that ends with one block.
type promptBlock struct {
	key    cacheKey
	tokens int
	// mark is nil if the block has no cache_control.
	mark *cacheMark
}

type cacheMark struct {
	Type string `json:"type"`
	TTL  string `json:"ttl"`
}

func (m cacheMark) lifetime() time.Duration {
	if m.TTL == "1h" {
		return time.Hour
	}
	return 5 * time.Minute
}

func newPrompt(model string) prompt {
	p := prompt{hash: sha256.New()}
	_, _ = fmt.Fprintf(p.hash, "%q", model)
	return p
}

// add appends a block, encoded without its mark. tokens is the size of the prompt with it.
func (p *prompt) add(section string, encoded []byte, tokens int, mark *cacheMark) {
	_, _ = fmt.Fprintf(p.hash, "%s%s", section, encoded)
	key := cacheKey{fingerprint: p.fingerprint(), settings: p.settings}
	p.blocks = append(p.blocks, promptBlock{key: key, tokens: tokens, mark: mark})
}

func (p *prompt) addBlock(section string, block anthropicBlock, tokens int) {
	mark := block.CacheControl
	block.CacheControl = nil
	p.add(section, encode(block), tokens, mark)
}

// markLast applies the request's own cache_control.
func (p *prompt) markLast(mark *cacheMark) {
	if len(p.blocks) > 0 {
		p.blocks[len(p.blocks)-1].mark = mark
	}
}

// fingerprint identifies the model and the blocks so far.
func (p *prompt) fingerprint() string { return string(p.hash.Sum(nil)) }

func (p *prompt) tokens() int {
	if len(p.blocks) == 0 {
		return 0
	}
	return p.blocks[len(p.blocks)-1].tokens
}

func (p *prompt) checkMarks() error {
	marks := 0
	shortest := time.Hour
	for _, block := range p.blocks {
		mark := block.mark
		switch {
		case mark == nil:
			continue
		case mark.Type != "ephemeral":
			return errors.New(`cache_control.type: must be "ephemeral"`)
		case mark.TTL != "" && mark.TTL != "5m" && mark.TTL != "1h":
			return errors.New(`cache_control.ttl: must be "5m" or "1h"`)
		case mark.lifetime() > shortest:
			return errors.New("cache_control: a mark for an hour must not come after one for 5 minutes")
		}
		shortest = mark.lifetime()
		marks++
	}
	if marks > maxCacheMarks {
		return fmt.Errorf("a maximum of %d blocks with cache_control may be provided. Found %d", maxCacheMarks, marks)
	}
	return nil
}
