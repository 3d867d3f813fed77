package llm_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/agent/provider"
	"github.com/reckon/reckon/internal/models/chat"
)

const recordings = "../../../../shared/streams/"

type decodedCall struct {
	Name      string
	Arguments any
}

type recording struct {
	Name   string
	API    string
	Status int
	Body   string
	Want   struct {
		Text          string
		Calls         []decodedCall `json:"tool_calls"`
		Finish        string
		Signatures    []string
		Usage         *agent.Tokens
		ErrorContains string        `json:"error_contains"`
		ErrorKind     provider.Kind `json:"error_kind"`
	}
}

func TestRecordedChatResponsesOfRealProviders(t *testing.T) {
	replayAll(t, recordings+"recorded.jsonl")
}

func TestRecordedNativeResponsesOfRealProviders(t *testing.T) {
	replayAll(t, recordings+"native.jsonl")
}

func replayAll(t *testing.T, path string) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		t.Skipf("the recordings are not part of the repository, and %s is absent", path)
	}
	if err != nil {
		t.Fatal(err)
	}
	for decoder := json.NewDecoder(bytes.NewReader(data)); decoder.More(); {
		r := recording{API: "chat"}
		if err := decoder.Decode(&r); err != nil {
			t.Fatal(err)
		}
		t.Run(r.Name, r.replay)
	}
}

func (r recording) replay(t *testing.T) {
	var sent []byte
	p := serve(t, r.API, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		sent, _ = io.ReadAll(request.Body)
		canned(r.Status, r.Body)(w, request)
	}))
	want := r.Want
	if want.ErrorKind != "" || want.ErrorContains != "" {
		r.wantFailure(t, failure(t, p, ""))
		return
	}
	reply := ask(t, p, hello)
	same(t, want.Text, reply.Message.Text)
	same(t, want.Finish == "length" || want.Finish == "cut", reply.Finish == provider.Cut)
	calls := make([]decodedCall, len(reply.Message.Calls))
	for i, call := range reply.Message.Calls {
		calls[i].Name = call.Name
		if err := json.Unmarshal([]byte(call.Arguments), &calls[i].Arguments); err != nil {
			t.Error(err)
		}
	}
	same(t, append([]decodedCall{}, want.Calls...), calls)
	if want.Usage != nil {
		same(t, want.Usage.PromptTokens, reply.Tokens.PromptTokens)
		// The recordings of Chat Completions leave out the thinking that only a total shows.
		hidden := reply.Tokens.CompletionTokens - want.Usage.CompletionTokens
		if hidden != 0 && (r.API != "chat" || hidden != reply.Tokens.ReasoningTokens) {
			t.Errorf("got %+v, want %d completion tokens", reply.Tokens, want.Usage.CompletionTokens)
		}
	}

	ask(t, p, chat.Request{Messages: append(hello.Messages, reply.Message)})
	rest := string(sent)
	for i, signature := range want.Signatures {
		var found bool
		_, rest, found = strings.Cut(rest, `"`+signature+`"`)
		if !found {
			t.Fatalf("signature %d did not go back, or not in its order", i)
		}
	}
}

func (r recording) wantFailure(t *testing.T, got *provider.Error) {
	holds(t, got.Message, r.Want.ErrorContains)
	// The recordings have one kind for the refusals that reckon tells apart.
	if got.Kind == provider.NotFound || got.Kind == provider.BadContent {
		got.Kind = provider.Rejected
	}
	if r.Want.ErrorKind != "" {
		same(t, r.Want.ErrorKind, got.Kind)
	}
}
