package main

import (
	"encoding/json"
	"errors"
	"net/http"

	temporalclient "go.temporal.io/sdk/client"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/client"
	"github.com/reckon/reckon/worker"
)

// desk is the door for customers, approvers and the carrier. It keeps no state.
type desk struct {
	temporal temporalclient.Client
	config   worker.Config
}

type message struct {
	// ID is the sender's own, so that a message which is posted twice counts once.
	ID   string `json:"id"`
	Text string `json:"text"`
}

func (d desk) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /{shop}/tickets/{ticket}", handle(d, send))
	mux.Handle("GET /{shop}/runs/{run}", handle(d, func(r *http.Request, shop *client.Client, _ struct{}) (*client.Run, error) {
		return shop.Get(r.PathValue("run")), nil
	}))
	mux.Handle("POST /{shop}/runs/{run}/approval", handle(d, func(r *http.Request, shop *client.Client, in agent.Approval) (*client.Run, error) {
		run := shop.Get(r.PathValue("run"))
		return run, run.Approve(r.Context(), in)
	}))
	mux.Handle("POST /{shop}/runs/{run}/calls/{key}", handle(d, func(r *http.Request, shop *client.Client, in agent.Completion) (*client.Run, error) {
		run := shop.Get(r.PathValue("run"))
		in.ID = r.PathValue("key")
		return run, run.Complete(r.Context(), in)
	}))
	return mux
}

func send(r *http.Request, shop *client.Client, in message) (*client.Run, error) {
	scope := agent.Scope{Session: r.PathValue("ticket")}
	return shop.Send(r.Context(), agent.Request{Agent: "triage", Scope: scope, Prompt: in.Text, IdempotencyKey: in.ID})
}

// handle gives act the request's body and a client that sees one shop's runs, and replies with the run's status.
func handle[In any](d desk, act func(*http.Request, *client.Client, In) (*client.Run, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var in In
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 64<<10)).Decode(&in); err != nil && r.Method == http.MethodPost {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		shop := client.New(d.temporal, client.WithTaskQueue(d.config.TaskQueue), client.WithTenant(r.PathValue("shop")))
		var status agent.Status
		run, err := act(r, shop, in)
		if err == nil {
			status, err = run.Status(r.Context())
		}
		if _, refused := errors.AsType[*agent.Error](err); refused {
			http.Error(w, err.Error(), http.StatusConflict)
		} else if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		} else {
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(status) // the caller has gone
		}
	}
}
