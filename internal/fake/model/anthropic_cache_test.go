package model_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/fake/model"
)

type cacheUsage struct {
	Plain   int `json:"input_tokens"`
	Written int `json:"cache_creation_input_tokens"`
	Read    int `json:"cache_read_input_tokens"`
}

const (
	noMark   = ""
	mark     = `,"cache_control":{"type":"ephemeral"}`
	hourMark = `,"cache_control":{"type":"ephemeral","ttl":"1h"}`
	// opening is the size of a first block that, with its message's 4 tokens, is just large enough.
	opening = 1020
)

func textOf(tokens int, mark string) string {
	return `{"type":"text","text":"` + strings.Repeat("word", tokens) + `"` + mark + `}`
}

// newCache returns a function that sends one user message to the same server, and returns the usage.
func newCache(t *testing.T) func(fields string, content ...string) cacheUsage {
	s := &model.Server{Respond: model.Script(model.Say("ok"))}
	return func(fields string, content ...string) cacheUsage {
		t.Helper()
		body := postTo(s, messagesPath, claudeBody(fields, blocks("user", content...))).Body.String()
		_, data, _ := strings.Cut(body, "data: ")
		var start struct{ Message struct{ Usage cacheUsage } }
		expect.NoError(t, json.NewDecoder(strings.NewReader(data)).Decode(&start))
		return start.Message.Usage
	}
}

func TestCacheIsWrittenAndReadOnlyAtMarks(t *testing.T) {
	send := newCache(t)
	equal(t, send("", textOf(opening, noMark)), cacheUsage{Plain: 1024})
	equal(t, send("", textOf(opening, noMark), textOf(10, mark), textOf(5, noMark)), cacheUsage{Written: 1034, Plain: 5})
	equal(t, send("", textOf(opening, noMark), textOf(10, noMark)), cacheUsage{Plain: 1034})
	equal(t, send("", textOf(opening, noMark), textOf(10, noMark), textOf(7, mark)), cacheUsage{Read: 1034, Written: 7})
	// The first block is unchanged, but no request has had a mark on it.
	equal(t, send("", textOf(opening, noMark), textOf(11, mark)), cacheUsage{Written: 1035})
}

func TestSmallPrefixIsNotCached(t *testing.T) {
	send := newCache(t)
	for range 2 {
		equal(t, send("", textOf(opening-1, mark)), cacheUsage{Plain: 1023})
	}
}

func TestMarkLooksBackTwentyBlocks(t *testing.T) {
	for between, wantRead := range map[int]int{18: 1024, 19: 0} {
		send := newCache(t)
		send("", textOf(opening, mark))
		content := slices.Concat([]string{textOf(opening, noMark)}, slices.Repeat([]string{textOf(1, noMark)}, between), []string{textOf(1, mark)})
		equal(t, send("", content...).Read, wantRead)
	}
}

func TestCacheNeedsTheSameModelAndPrefix(t *testing.T) {
	send := newCache(t)
	equal(t, send(`"cache_control":{"type":"ephemeral"},`, textOf(opening, noMark)).Written, 1024)
	for _, change := range []string{
		`"model":"other",`,
		`"system":"a",`,
		`"tools":[{"name":"a","input_schema":{"type":"object","properties":{}}}],`,
		`"output_config":{"effort":"low"},`,
	} {
		equal(t, send(change, textOf(opening, mark)).Read, 0)
	}
	equal(t, send("", textOf(opening, mark)), cacheUsage{Read: 1024})
}

func TestCacheEntryExpiresUnlessItIsRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for mark, lifetime := range map[string]time.Duration{mark: 5 * time.Minute, hourMark: time.Hour} {
			send := newCache(t)
			send("", textOf(opening, mark))
			for range 2 {
				time.Sleep(lifetime - time.Second)
				equal(t, send("", textOf(opening, mark)).Read, 1024)
			}
			time.Sleep(lifetime)
			equal(t, send("", textOf(opening, mark)).Read, 0)
		}
	})
}
