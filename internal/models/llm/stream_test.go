package llm_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/fake/model"
	"github.com/reckon/reckon/internal/models/chat"
)

const done = "data: [DONE]\n\n"

func sse(deltas ...string) string {
	var body strings.Builder
	for _, delta := range deltas {
		fmt.Fprintf(&body, "data: {\"choices\":[{\"delta\":%s}]}\n\n", delta)
	}
	return body.String()
}

func finish(reason string) string {
	return fmt.Sprintf("data: {\"choices\":[{\"delta\":{},\"finish_reason\":%q}]}\n\n", reason)
}

func fragments(calls ...string) string {
	var body strings.Builder
	for _, call := range calls {
		body.WriteString(sse(`{"tool_calls":[` + call + `]}`))
	}
	return body.String() + finish("stop")
}

func TestOddStreamsReadLikeCleanOnes(t *testing.T) {
	hi := sse(`{"content":"h"}`, `{"content":"i"}`)
	for name, body := range map[string]string{
		"no DONE":            hi + finish("stop"),
		"no finish reason":   hi + done,
		"no final newline":   hi + "data: [DONE]",
		"BOM and CRLF":       "\uFEFF" + strings.ReplaceAll(hi+done, "\n", "\r\n"),
		"no blank lines":     strings.ReplaceAll(hi+done, "\n\n", "\n"),
		"many comments":      strings.Repeat(": wait\n\n", 1000) + hi + done,
		"empty data and ids": "id: 1\nretry: 5\ndata:\n\nevent: ping\ndata: 1\n\n" + hi + done,
		"data on two lines":  "data: {\"choices\":\ndata: [{\"delta\":{\"content\":\"hi\"}}]}\n\n" + done,
		"null error":         `data: {"error":null,"choices":[{"delta":{"content":"hi"}}]}` + "\n\n" + done,
		"content in parts":   sse(`{"content":[{"type":"thinking","thinking":[{"type":"text","text":"hm"}]},{"type":"text","text":"hi"}]}`) + done,
		"not streamed":       "{\n \"id\": \"1\",\n\n \"choices\": [{\"message\": {\"content\": \"hi\"}}]\n}",
	} {
		t.Run(name, func(t *testing.T) {
			same(t, "hi", ask(t, serve(t, "chat", canned(200, body)), hello).Message.Text)
		})
	}
}

func TestCallFragmentsAreJoined(t *testing.T) {
	const (
		a    = `"function":{"name":"a","arguments":"{\"n\":1}"}`
		b    = `"function":{"name":"b","arguments":"{}"}`
		head = `"function":{"name":"a","arguments":"{\"n\""}`
		tail = `"function":{"name":"","arguments":":1}"}`
	)
	for name, body := range map[string]string{
		"no index or id":       fragments(`{`+head+`}`, `{`+tail+`}`, `{`+b+`}`),
		"one index for all":    fragments(`{"index":0,"id":"x",`+a+`}`, `{"index":0,"id":"y",`+b+`}`),
		"one id for all":       fragments(`{"index":0,"id":"x",`+a+`}`, `{"index":1,"id":"x",`+b+`}`),
		"interleaved from one": fragments(`{"index":1,"id":"x",`+head+`}`, `{"index":2,"id":"y",`+b+`}`, `{"index":1,"id":"",`+tail+`}`),
		"name repeated":        fragments(`{"index":0,`+head+`}`, `{"index":0,"function":{"name":"a","arguments":":1}"}}`, `{"index":1,`+b+`}`),
		"object, and nothing":  fragments(`{"function":{"name":"a","arguments":{"n":1}}}`, `{"function":{"name":"b"}}`),
		"finished twice":       fragments(`{`+a+`}`, `{`+b+`}`) + finish("tool_calls"),
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			ids := map[string]bool{"": true}
			for _, call := range ask(t, serve(t, "chat", canned(200, body)), hello).Message.Calls {
				got = append(got, call.Name+call.Arguments)
				if ids[call.ID] {
					t.Errorf("the id %q is empty or repeated", call.ID)
				}
				ids[call.ID] = true
			}
			same(t, []string{`a{"n":1}`, `b{}`}, got)
		})
	}
}

func TestBrokenStreamIsNoAnswer(t *testing.T) {
	some := sse(`{"content":"a"}`, `{"content":"b"}`)
	for name, c := range map[string]struct {
		body, words string
		kind        provider.Kind
	}{
		"clean close":         {some, "ended before", provider.Unavailable},
		"half a line":         {some + finish("stop") + `data: {"err`, "ended before", provider.Unavailable},
		"nothing":             {"", "ended before", provider.Unavailable},
		"only DONE":           {done, "ended before", provider.Unavailable},
		"a web page":          {"<html>\n<h1>Welcome</h1>", "check base_url", provider.Unavailable},
		"garbage":             {some + "data: {oops\n\n" + done, "malformed", provider.Unavailable},
		"endless line":        {"data: " + strings.Repeat("x", 17<<20), "16 MiB", provider.Unavailable},
		"error after comment": {": hi\n\n" + some + `data: {"error":"boom"}` + "\n\n" + done, "boom", provider.Unavailable},
		"error after finish":  {some + finish("stop") + `data: {"id":"1","error":{"code":429,"message":"slow"}}` + "\n\n", "slow", provider.RateLimited},
		"error in a choice":   {some + `data: {"choices":[{"error":{"message":"boom"}}]}` + "\n\n" + done, "boom", provider.Unavailable},
		"bare error":          {some + "[{\n \"error\": {\"code\": 503, \"message\": \"boom\"}}]", "boom", provider.Unavailable},
		"error with 200":      {`{"error":{"type":"insufficient_quota","message":"pay"}}`, "pay", provider.Quota},
		"finished by error":   {some + finish("error") + finish("stop") + done, "gave up", provider.Unavailable},
	} {
		t.Run(name, func(t *testing.T) {
			e := failure(t, serve(t, "chat", canned(200, c.body)), "")
			same(t, c.kind, e.Kind)
			holds(t, e.Message, c.words)
		})
	}
}

func TestFailedResponseGivesTheProvidersWords(t *testing.T) {
	for event, want := range map[string]*provider.Error{
		`{"type":"response.failed","response":{"error":{"code":"server_error","message":"boom"}}}`:   {Kind: provider.Unavailable, Message: "boom", MaybeBilled: true},
		`{"type":"error","code":"context_length_exceeded","message":"long"}`:                         {Kind: provider.Overflow, Message: "long"},
		`{"type":"error","error":{"type":"tokens","code":"rate_limit_exceeded","message":"slowly"}}`: {Kind: provider.RateLimited, Message: "slowly"},
	} {
		same(t, want, failure(t, serve(t, "responses", canned(200, "data: "+event+"\n\n")), ""))
	}
}

func TestCutStreamMayHaveBeenBilled(t *testing.T) {
	eachAPI(t, func(t *testing.T, api string) {
		reply := model.Use("write", nil)
		reply.Chunks = []string{"a", "b"}
		reply.Cut = true
		e := failure(t, serve(t, api, always(reply)), "")
		same(t, &provider.Error{Kind: provider.Unavailable, Message: "the stream ended before the reply was complete", MaybeBilled: true}, e)
	})
}

func TestSilenceTimesOut(t *testing.T) {
	const brief = agent.Duration(100 * time.Millisecond)
	for name, c := range map[string]struct{ first, again, limit string }{
		"no headers":        {"", "", "first_byte_timeout"},
		"only headers":      {"\n", "", "first_byte_timeout"},
		"only comments":     {"\n", ": wait\n\n", "first_byte_timeout"},
		"only empty chunks": {"\n", sse(`{"content":""}`), "first_byte_timeout"},
		"a stall":           {sse(`{"content":"a"}`), ": wait\n\n", "idle_timeout"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := serve(t, "chat", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				for next := c.first; r.Context().Err() == nil; next = c.again {
					if next != "" {
						_, _ = io.WriteString(w, next)
						_ = http.NewResponseController(w).Flush()
					}
					time.Sleep(5 * time.Millisecond)
				}
			}))
			p.IdleTimeout = brief
			if c.limit != "idle_timeout" {
				p.FirstByteTimeout = brief
			}
			e := failure(t, p, "")
			same(t, provider.Unavailable, e.Kind)
			holds(t, e.Message, c.limit)
		})
	}
}

func TestCompleteReplyDoesNotWaitForTheConnectionToClose(t *testing.T) {
	for api, body := range map[string]string{
		"chat":      sse(`{"content":"hi"}`) + done,
		"responses": `data: {"type":"response.completed","response":{"output":[{"type":"message","content":[{"text":"hi"}]}]}}` + "\n\n",
	} {
		p := serve(t, api, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			canned(200, body)(w, r)
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		}))
		same(t, "hi", ask(t, p, hello).Message.Text)
	}
}

func TestReasoningGoesBackOnlyToItsProvider(t *testing.T) {
	stream := sse(
		`{"reasoning":"a","reasoning_content":"c","reasoning_details":[{"type":"reasoning.text","index":0,"text":"x\n","signature":""}]}`,
		`{"reasoning":"b","reasoning_details":[{"type":"reasoning.text","index":0,"text":"y"}]}`,
		`{"reasoning_details":[{"type":"reasoning.text","index":0,"signature":"sig"},{"type":"reasoning.encrypted","data":"enc"}]}`,
		`{"content":[{"type":"thinking","thinking":[{"type":"text","text":"hm"}]}]}`,
	) + fragments(`{"id":"functions.a:0","function":{"name":"a"}}`, `{"extra_content":{"google":{"thought_signature":"ts"}}}`)
	server := always(model.Say("ok"))
	routes := http.NewServeMux()
	routes.Handle("/v1/", canned(200, stream))
	routes.Handle("/v1/next/", server)
	p := serve(t, "chat", routes)
	req := chat.Request{Messages: append(hello.Messages, ask(t, p, hello).Message)}

	p.BaseURL += "/next"
	ask(t, p, req)
	p.Model = "another"
	ask(t, p, req)

	own := string(server.Requests()[0].Body)
	foreign := string(server.Requests()[1].Body)
	for _, part := range []string{
		`"reasoning":"ab"`, `"reasoning_content":"c"`, `"id":"functions.a:0"`, `"extra_content":{"google":{"thought_signature":"ts"}}`,
		`[{"index":0,"signature":"sig","text":"x\ny","type":"reasoning.text"},{"data":"enc","type":"reasoning.encrypted"}]`,
		`{"type":"thinking","thinking":[{"type":"text","text":"hm"}]}`,
	} {
		holds(t, own, part)
		if strings.Contains(foreign, part) {
			t.Errorf("another model was sent %s", part)
		}
	}
}
