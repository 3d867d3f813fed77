package testsuite_test

import (
	"fmt"
	"strings"

	"github.com/reckon/reckon/testsuite"
)

// A script goes by the conversation and not by the number of requests, so a retry gets the same
// reply. NewHarness and NewModel take it as their respond.
func ExampleScript() {
	respond := testsuite.Script(
		testsuite.Use("refund", `{"order": "A7"}`),
		testsuite.Say("Refunded."),
	)

	request := testsuite.ModelRequest{Messages: []testsuite.ModelMessage{{Role: "user", Text: "Refund order A7."}}}
	fmt.Println(respond(request).Calls[0].Name)
	fmt.Println(respond(request).Calls[0].Name)

	request.Messages = append(request.Messages, testsuite.ModelMessage{Role: "assistant"}, testsuite.ModelMessage{Role: "tool"})
	fmt.Println(respond(request).Text)
	// Output:
	// refund
	// refund
	// Refunded.
}

// One reply can make several calls. A string is sent as it is, to see how broken arguments are met.
func ExampleReply_And() {
	type refund struct {
		Order string `json:"order"`
	}
	reply := testsuite.Use("list_orders", nil).And("refund", refund{Order: "A7"}).And("refund", `{"order": `)
	for _, call := range reply.Calls {
		fmt.Println(call.Name, call.Arguments)
	}
	// Output:
	// list_orders {}
	// refund {"order":"A7"}
	// refund {"order":
}

// Where the next step depends on what a tool said, write a function in place of a script.
func ExampleModelRequest_Results() {
	respond := func(r testsuite.ModelRequest) testsuite.Reply {
		if r.Turn() == 0 {
			return testsuite.Use("track", `{"order": "A7"}`)
		}
		if strings.Contains(r.Results()[0], "lost") {
			return testsuite.Use("refund", `{"order": "A7"}`)
		}
		return testsuite.Say("Done.")
	}

	reply := respond(testsuite.ModelRequest{Messages: []testsuite.ModelMessage{
		{Role: "user", Text: "Where is order A7?"},
		{Role: "assistant", Calls: []testsuite.ToolCall{{ID: "c1", Name: "track"}}},
		{Role: "tool", CallID: "c1", Text: "the parcel is lost"},
	}})
	fmt.Println(reply.Calls[0].Name)
	// Output: refund
}
