package web

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/web/exchange"
	"github.com/reckon/reckon/internal/wire"
)

const (
	octetStream = "application/octet-stream"
	// resultPatience is within the time after which proxies close a quiet connection.
	resultPatience = 25 * time.Second
)

// runOf returns the run that the path names. No run has an id that is not one line, which Temporal may not even take.
func runOf(x *exchange.Exchange) *client.Run {
	return x.Runs.Get(text.Printable(text.Head(x.R.PathValue("id"), 1000)))
}

func replyWith[T any](x *exchange.Exchange, value T, err error) error {
	if err != nil {
		return err
	}
	return exchange.Reply(x, http.StatusOK, value)
}

func (*Server) start(x *exchange.Exchange) error {
	body, err := x.Body(exchange.MaxBody)
	if err != nil {
		return err
	}
	request, err := agent.ParseRequest(body)
	if err != nil {
		return err
	}
	var run *client.Run
	if id := x.R.PathValue("id"); id == "" && request.IdempotencyKey != "" {
		run, err = x.Runs.Send(x.R.Context(), request)
	} else {
		run, err = x.Runs.Start(x.R.Context(), id, request)
	}
	if err != nil {
		return err
	}
	return exchange.Reply(x, http.StatusOK, wire.Started{RunID: run.ID()})
}

func (*Server) status(x *exchange.Exchange) error {
	status, err := x.Status(x.R.Context(), runOf(x).ID())
	return replyWith(x, status, err)
}

func (*Server) result(x *exchange.Exchange) error {
	closeStream, err := x.Caller.OpenStream()
	if err != nil {
		return err
	}
	defer closeStream()
	waiting, cancel := context.WithTimeout(x.R.Context(), resultPatience)
	defer cancel()
	began := time.Now()
	result, err := runOf(x).Wait(waiting)
	// Temporal may answer a little before the deadline that it has been given.
	if err != nil && time.Since(began) > resultPatience*4/5 {
		return x.Write(http.StatusNoContent, "application/json", nil)
	}
	return replyWith(x, result, err)
}

func (*Server) events(x *exchange.Exchange) error {
	from, err := wire.ParseCursor(cmp.Or(x.R.Header.Get("Last-Event-ID"), x.R.URL.Query().Get("cursor")))
	if err != nil {
		return err
	}
	id := runOf(x).ID()
	view, refused, err := x.View(x.R.Context(), wire.RunName{ID: id, First: from.First})
	if err != nil {
		return err
	}
	if from.Done { // this status stops a browser from connecting again
		return x.Write(http.StatusNoContent, eventStream, nil)
	}
	stream, err := x.OpenStream()
	if err != nil {
		return err
	}
	send := func(event agent.Event) { stream.Send(event.Cursor, plainjson.Must(event)) }
	if refused != nil {
		send(agent.Event{Cursor: wire.Cursor{Done: true}.String(), RunID: id, Time: time.Now(), Type: agent.EventDone, Data: agent.EventData{Result: refused}})
		return nil
	}
	for event, err := range view.Watch(stream.Context, from.After) {
		if err != nil {
			return err // the caller connects again, and then hears why
		}
		send(event)
	}
	return nil
}

func (*Server) transcript(x *exchange.Exchange) error {
	page := wire.Page[agent.Message]{Items: []agent.Message{}}
	for message, err := range runOf(x).Transcript(x.R.Context()) {
		if err != nil {
			return err
		}
		page.Items = append(page.Items, message)
	}
	return exchange.Reply(x, http.StatusOK, page)
}

func (*Server) report(x *exchange.Exchange) error {
	report, err := runOf(x).Report(x.R.Context())
	return replyWith(x, report, err)
}

func (*Server) inspect(x *exchange.Exchange) error {
	turn, err := strconv.Atoi(x.R.PathValue("turn"))
	if err != nil {
		return agent.Errorf(agent.CodeMalformed, "a turn is a number, counted from 1")
	}
	inspection, err := runOf(x).Inspect(x.R.Context(), turn)
	return replyWith(x, inspection, err)
}

func (*Server) diff(x *exchange.Exchange) error {
	patch, err := runOf(x).Diff(x.R.Context())
	if err != nil {
		return err
	}
	return x.Write(http.StatusOK, "text/plain; charset=utf-8", patch)
}

func (*Server) file(x *exchange.Exchange) error { return download(x, runOf(x).File, "path") }

func (*Server) artifact(x *exchange.Exchange) error {
	return download(x, runOf(x).Artifact, "artifact")
}

// download never lets a browser show what a model has written as a page of this site.
func download(x *exchange.Exchange, read func(context.Context, string) ([]byte, error), parameter string) error {
	content, err := read(x.R.Context(), x.R.PathValue(parameter))
	if err != nil {
		return err
	}
	x.W.Header().Set("Content-Disposition", "attachment")
	return x.Write(http.StatusOK, octetStream, content)
}

func decide(x *exchange.Exchange, signal string) error {
	payload, err := x.Body(exchange.MaxBody)
	if err != nil {
		return err
	}
	return acknowledge(x, x.Decide(x.R.Context(), runOf(x), signal, payload, agent.Pending{}))
}

func (*Server) cancel(x *exchange.Exchange) error {
	return acknowledge(x, runOf(x).Cancel(x.R.Context()))
}

// acknowledge leaves to the server an error that is no refusal, since the decision may then have been taken.
func acknowledge(x *exchange.Exchange, err error) error {
	if err == nil {
		return exchange.Reply(x, http.StatusOK, wire.HTTPAck{Ack: agent.Ack{Accepted: true}})
	}
	refusal, refused := errors.AsType[*agent.Error](err)
	if !refused {
		return err
	}
	return exchange.Reply(x, exchange.Status(err), wire.HTTPAck{Ack: agent.Ack{Code: refusal.Code, Reason: refusal.Reason}, Error: refusal})
}
