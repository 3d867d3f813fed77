package llm_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/reckon/reckon/internal/fake/model"
	"github.com/reckon/reckon/internal/models/chat"
)

func TestDamagedHistoryIsRepaired(t *testing.T) {
	server := always(model.Say("ok"))
	p := serve(t, "chat", server)
	p.Vision = new(false)
	origin := ask(t, p, hello).Message.Origin

	ask(t, p, chat.Request{Messages: []chat.Message{
		{Role: chat.User, Text: "see", Images: []string{"data:image/png;base64,AA=="}},
		{Role: chat.Assistant, Origin: origin, Calls: []chat.Call{
			{ID: "1", Name: "read.file", Arguments: `{"path":"a`},
			{ID: "2", Name: "run", Arguments: `{"command":"true"}`},
			{ID: "3", Name: "run"},
		}},
		{Role: chat.Tool, CallID: "2"},
		{Role: chat.User, Text: "meanwhile"},
		{Role: chat.Tool, CallID: "1", Text: "bad JSON"},
		{Role: chat.Tool, CallID: "9", Text: "orphan"},
		{Role: chat.Assistant},
		{Role: chat.User, Text: "well?"},
	}})
	same(t, []model.Message{
		{Role: "user", Text: "see\n[An image is left out: this model cannot see images.]"},
		{Role: "assistant", Calls: []model.Call{
			{ID: "1", Name: "read_file", Arguments: "{}"},
			{ID: "2", Name: "run", Arguments: `{"command":"true"}`},
			{ID: "3", Name: "run", Arguments: "{}"},
		}},
		{Role: "tool", CallID: "1", Text: "bad JSON"},
		{Role: "tool", CallID: "2", Text: "(no output)"},
		{Role: "tool", CallID: "3", Text: "No result was recorded for this call. It may or may not have taken effect."},
		{Role: "user", Text: "meanwhile"},
		{Role: "assistant", Text: "(empty)"},
		{Role: "user", Text: "well?"},
	}, server.Requests()[1].Messages)
}

func TestNoNULReachesAModel(t *testing.T) {
	eachAPI(t, func(t *testing.T, api string) {
		server := always(model.Say("ok"))
		ask(t, serve(t, api, server), chat.Request{
			System: "a\x00",
			Tools:  []chat.Definition{{Name: "a", Description: "\x00", Schema: []byte(`{"properties":{"a":{"description":"\u0000"}}}`)}},
			Messages: []chat.Message{
				{Role: chat.User, Text: "\x00"},
				{Role: chat.Assistant, Calls: []chat.Call{{ID: "1", Name: "a", Arguments: `{"a":"\u0000 \\u0000"}`}}},
				{Role: chat.Tool, CallID: "1", Text: "./a\x00./b\x00"},
			},
		})
		sent := server.Requests()[0]
		same(t, []string{"./a␀./b␀"}, sent.Results())
		same(t, `{"a":"␀ \\u0000"}`, sent.Messages[1].Calls[0].Arguments)
	})
}

func TestMistralHearsNoUserStraightAfterAResult(t *testing.T) {
	server := always(model.Say("ok"))
	p := serve(t, "chat", server)
	p.Model = "mistral-medium-latest"
	ask(t, p, chat.Request{Messages: afterResult})
	var roles []string
	for _, m := range server.Requests()[0].Messages {
		roles = append(roles, m.Role)
	}
	same(t, "user assistant tool assistant user", strings.Join(roles, " "))
	same(t, "a guide\n\na steer", server.Requests()[0].Messages[4].Text)
}

var afterResult = []chat.Message{
	{Role: chat.User, Text: "go"},
	{Role: chat.Assistant, Calls: []chat.Call{{ID: "toolu_01", Name: "read", Arguments: "{}"}}},
	{Role: chat.Tool, CallID: "toolu_01", Text: "read"},
	{Role: chat.User, Text: "a guide"},
	{Role: chat.User, Text: "a steer"},
}

func TestReusedCallIDIsReplaced(t *testing.T) {
	p := serve(t, "chat", always(model.Reply{Calls: []model.Call{{ID: "functions.add:0", Name: "add"}}}))
	req := chat.Request{Messages: hello.Messages}
	ids := map[string]bool{}
	for range 5 {
		m := ask(t, p, req).Message
		ids[m.Calls[0].ID] = true
		req.Messages = append(req.Messages, m, chat.Message{Role: chat.Tool, CallID: m.Calls[0].ID, Text: "3"})
	}
	same(t, 5, len(ids))
}

func anyMessage(origin string) *rapid.Generator[chat.Message] {
	oneOf := func(values ...string) *rapid.Generator[string] { return rapid.SampledFrom(values) }
	id := oneOf("", "a", "b", "abcdefghi", "functions.add:0")
	call := rapid.Custom(func(t *rapid.T) chat.Call {
		return chat.Call{
			ID:        id.Draw(t, "id"),
			Name:      oneOf("", "read", "a.b", "é", strings.Repeat("n", 70)).Draw(t, "name"),
			Arguments: oneOf("", "{}", `{"a`, "null", "[1]", `{"a":1}`, `{"a":"\u0000\\u0000"}`).Draw(t, "arguments"),
		}
	})
	return rapid.Custom(func(t *rapid.T) chat.Message {
		return chat.Message{
			Role:   chat.Role(oneOf("user", "assistant", "tool").Draw(t, "role")),
			Text:   oneOf("", " \n", "text", "\xff", "a\x00b").Draw(t, "text"),
			Images: rapid.SliceOfN(oneOf("data:image/png;base64,AA=="), 0, 1).Draw(t, "images"),
			Calls:  rapid.SliceOfN(call, 0, 3).Draw(t, "calls"),
			CallID: id.Draw(t, "answers"),
			Origin: oneOf(origin, "elsewhere").Draw(t, "origin"),
		}
	})
}

func TestAnyHistoryIsAcceptedAndKeepsItsPrefix(t *testing.T) {
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		_ = seed.Value.Set("1")
	}
	eachAPI(t, func(t *testing.T, api string) {
		var sent struct{ Messages, Input, Contents json.RawMessage }
		requests := make(chan []byte, 1)
		p := serve(t, api, &model.Server{Forget: true, Respond: func(r model.Request) model.Reply {
			requests <- r.Body
			return model.Use("read", nil)
		}})
		origin := ask(t, p, hello).Message.Origin
		<-requests

		rapid.Check(t, func(t *rapid.T) {
			history := rapid.SliceOfN(anyMessage(origin), 0, 10).Draw(t, "history")
			var before []byte
			for range 2 {
				reply, err := client(t, p).Ask(t.Context(), "", chat.Request{Messages: history}, nil)
				if err != nil {
					t.Fatal(err)
				}
				if err := json.Unmarshal(<-requests, &sent); err != nil {
					t.Fatal(err)
				}
				now := bytes.TrimSuffix([]byte(string(sent.Messages)+string(sent.Input)+string(sent.Contents)), []byte("]"))
				if !bytes.HasPrefix(now, before) {
					t.Fatalf("the request\n%s\ndoes not begin with the one before\n%s", now, before)
				}
				before = now
				history = append(history, reply.Message)
			}
		})
	})
}
