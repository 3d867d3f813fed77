package llm_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/llm"
)

const recordings = "../../../shared/streams/recorded.jsonl"

type decodedCall struct {
	Name      string
	Arguments any
}

type recording struct {
	Name   string
	Status int
	Body   string
	Want   struct {
		Text          string
		Calls         []decodedCall `json:"tool_calls"`
		Finish        string
		Usage         *agent.Tokens
		ErrorContains string   `json:"error_contains"`
		ErrorKind     llm.Kind `json:"error_kind"`
	}
}

func TestRecordedResponsesOfRealProviders(t *testing.T) {
	data, err := os.ReadFile(recordings)
	if errors.Is(err, fs.ErrNotExist) {
		t.Skipf("the recordings are not part of the repository, and %s is absent", recordings)
	}
	if err != nil {
		t.Fatal(err)
	}
	for decoder := json.NewDecoder(bytes.NewReader(data)); decoder.More(); {
		var r recording
		if err := decoder.Decode(&r); err != nil {
			t.Fatal(err)
		}
		t.Run(r.Name, r.replay)
	}
}

func (r recording) replay(t *testing.T) {
	p, want := serve(t, "chat", canned(r.Status, r.Body)), r.Want
	switch {
	case want.ErrorKind != "":
		same(t, want.ErrorKind, failure(t, p, "").Kind)
		return
	case want.ErrorContains != "":
		holds(t, failure(t, p, "").Message, want.ErrorContains)
		return
	}
	reply := ask(t, p, hello)
	same(t, want.Text, reply.Message.Text)
	same(t, want.Finish == "length", reply.Cut)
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
		same(t, want.Usage.CompletionTokens, reply.Tokens.CompletionTokens)
	}
}
