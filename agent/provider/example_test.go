package provider_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"strings"
	"time"

	"github.com/reckon/reckon/agent/provider"
)

// parrot repeats the last message, a word at a time.
type parrot struct{}

func (parrot) Ask(ctx context.Context, request provider.Request, onDelta func(provider.Delta)) (provider.Reply, error) {
	text := request.Messages[len(request.Messages)-1].Text
	for word := range strings.SplitAfterSeq(text, " ") {
		if err := ctx.Err(); err != nil {
			return provider.Reply{}, err
		}
		onDelta(provider.Delta{Text: word})
	}
	return provider.Reply{Text: text, Finish: provider.Complete}, nil
}

// A Model reports its reply as it arrives, and then returns the whole of it. A worker takes it in
// Options.Providers, under the name that a profile gives as its api.
func ExampleModel() {
	var model provider.Model = parrot{}

	request := provider.Request{Model: "parrot-1", Messages: []provider.Message{{Role: provider.User, Text: "Good morning"}}}
	reply, err := model.Ask(context.Background(), request, func(delta provider.Delta) { fmt.Printf("%q\n", delta.Text) })
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(reply.Text)
	// Output:
	// "Good "
	// "morning"
	// Good morning
}

// A Model does not retry. It says what kind of failure it met, and the worker waits, falls back or
// compacts the conversation.
func ExampleError() {
	classify := func(status int) *provider.Error {
		failure := &provider.Error{Kind: provider.Rejected, Message: http.StatusText(status)}
		switch status {
		case http.StatusTooManyRequests:
			failure.Kind = provider.RateLimited
			failure.RetryAfter = 20 * time.Second
		case http.StatusRequestEntityTooLarge:
			failure.Kind = provider.Overflow
		case http.StatusGatewayTimeout: // the model may have answered behind the gateway
			failure.Kind = provider.Unavailable
			failure.MaybeBilled = true
			failure.AtGateway = true
		}
		return failure
	}

	for _, status := range []int{429, 413, 504} {
		failure := classify(status)
		fmt.Println(failure.Kind, failure.MaybeBilled, failure)
	}
	// Output:
	// rate_limit false Too Many Requests
	// context_overflow false Request Entity Too Large
	// unavailable true Gateway Timeout
}

// Most APIs take a file in one of two forms: its content, or an address to fetch it from.
func ExampleMedia_Base64() {
	for _, media := range []provider.Media{
		{Type: "image/png", URL: "data:image/png;base64,iVBORw0KGgo="},
		{Type: "application/pdf", URL: "https://example.com/invoice.pdf"},
	} {
		if content, inline := media.Base64(); inline {
			fmt.Println("content", content, media.IsImage())
		} else {
			fmt.Println("address", media.URL, media.IsImage())
		}
	}
	// Output:
	// content iVBORw0KGgo= true
	// address https://example.com/invoice.pdf false
}
