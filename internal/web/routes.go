package web

import (
	_ "embed"
	"net/http"
	"reflect"
	"slices"
	"time"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/web/chat"
	"github.com/reckon/reckon/internal/web/exchange"
	"github.com/reckon/reckon/internal/wire"
)

// Route is what the server serves, and what its OpenAPI description is generated from.
type Route struct {
	Method, Path string
	// Name is the operation's id. A page has none, and is not described.
	Name    string
	Summary string
	Query   []Parameter
	// Body and Reply are nil where there is no JSON, or where another protocol describes it. The Reply
	// of a stream is the data of each event.
	Body, Reply reflect.Type
	// Media is the reply's type, if that is not JSON.
	Media string
	// Empty says what a reply of 204 means, if the route has one.
	Empty string
	// Open is set if it needs no token.
	Open bool

	serve func(*Server, *exchange.Exchange) error
}

// Parameter is one of a query.
type Parameter struct {
	Name, Description string
	// Type is nil for a string.
	Type reflect.Type
}

const eventStream = "text/event-stream"

var (
	tenantParameter = Parameter{Name: "tenant", Description: "Only this tenant's."}
	cursorParameter = Parameter{Name: "cursor", Description: "The `next` of the page before."}
	limitParameter  = Parameter{Name: "limit", Description: "The most items on the page, up to 200.", Type: reflect.TypeFor[int]()}
	fromParameter   = Parameter{Name: "from", Description: "From this time on: RFC 3339, or a date in UTC.", Type: reflect.TypeFor[time.Time]()}
	toParameter     = Parameter{Name: "to", Description: "Up to, and without, this time.", Type: reflect.TypeFor[time.Time]()}
)

// Routes lists them all.
var Routes = slices.Concat(listRoutes, runRoutes, decisionRoutes, chatRoutes, pageRoutes)

var listRoutes = []Route{{
	Method: "GET", Path: "/v1/runs", Name: "listRuns", Summary: "List runs as of their last change of state, the latest first. A page may be short or empty, and still have a next.",
	Query: []Parameter{
		{Name: "state", Description: "Only runs in this state.", Type: reflect.TypeFor[agent.State]()},
		{Name: "outcome", Description: "Only runs that have ended so.", Type: reflect.TypeFor[agent.Outcome]()},
		tenantParameter,
		{Name: "project", Description: "Only this project's."},
		{Name: "session", Description: "Only this session's."},
		{Name: "metadata", Description: "Only runs that have each `KEY=VALUE`.", Type: reflect.TypeFor[[]string]()},
		fromParameter, toParameter, cursorParameter, limitParameter,
	},
	Reply: reflect.TypeFor[wire.Page[agent.Status]](), serve: (*Server).listRuns,
}, {
	Method: "GET", Path: "/v1/pending", Name: "listPending", Summary: "List all that waits for a person, oldest first, with what ended runs have left open.",
	Query: []Parameter{tenantParameter, cursorParameter, limitParameter},
	Reply: reflect.TypeFor[wire.Page[agent.Pending]](), serve: (*Server).listPending,
}, {
	Method: "GET", Path: "/v1/effects", Name: "listEffects", Summary: "List the journal, oldest first.",
	Query: []Parameter{{Name: "tool", Description: "Only this tool's."}, tenantParameter, fromParameter, toParameter, cursorParameter, limitParameter},
	Reply: reflect.TypeFor[wire.Page[agent.Effect]](), serve: (*Server).listEffects,
}, {
	Method: "GET", Path: "/v1/usage", Name: "listUsage", Summary: "Sum what each tenant has spent.",
	Query: []Parameter{{Name: "by", Description: "`day` or `month`, for a total for each."}, tenantParameter, fromParameter, toParameter, cursorParameter, limitParameter},
	Reply: reflect.TypeFor[wire.Page[agent.TenantUsage]](), serve: (*Server).listUsage,
}, {
	Method: "POST", Path: "/v1/erase", Name: "erase", Summary: "Remove a session's or a tenant's content everywhere.",
	Body: reflect.TypeFor[agent.Erasure](), Reply: reflect.TypeFor[agent.Erased](), serve: (*Server).erase,
}}

var runRoutes = []Route{{
	Method: "PUT", Path: "/v1/runs/{id}", Name: "startRun", Summary: "Start a run under an id. The same request again attaches to it.",
	Body: reflect.TypeFor[agent.Request](), Reply: reflect.TypeFor[wire.Started](), serve: (*Server).start,
}, {
	Method: "POST", Path: "/v1/runs", Name: "send", Summary: "Start a run under a new id, or with an idempotency_key deliver the prompt to its session once.",
	Body: reflect.TypeFor[agent.Request](), Reply: reflect.TypeFor[wire.Started](), serve: (*Server).start,
}, {
	Method: "GET", Path: "/v1/runs/{id}", Name: "getStatus", Summary: "Say what a run is doing, or how it has ended.",
	Reply: reflect.TypeFor[agent.Status](), serve: (*Server).status,
}, {
	Method: "GET", Path: "/v1/runs/{id}/result", Name: "awaitResult", Summary: "Wait up to 25 s for a run to end.", Empty: "It has not ended.",
	Reply: reflect.TypeFor[agent.Result](), serve: (*Server).result,
}, {
	Method: "GET", Path: "/v1/runs/{id}/events", Name: "watch", Summary: "Follow a run until it ends. An event's id is its cursor, which Last-Event-ID takes.",
	Empty: "The cursor is that of the end.",
	Query: []Parameter{{Name: "cursor", Description: "Go on after the event that had it."}},
	Reply: reflect.TypeFor[agent.Event](), Media: eventStream, serve: (*Server).events,
}, {
	Method: "GET", Path: "/v1/runs/{id}/transcript", Name: "getTranscript", Summary: "Read the conversation up to the end of a run, on one page.",
	Reply: reflect.TypeFor[wire.Page[agent.Message]](), serve: (*Server).transcript,
}, {
	Method: "GET", Path: "/v1/runs/{id}/report", Name: "getReport", Summary: "Read a run's decisions and children.",
	Reply: reflect.TypeFor[agent.Report](), serve: (*Server).report,
}, {
	Method: "GET", Path: "/v1/runs/{id}/turns/{turn}", Name: "inspect", Summary: "Read the request that the model got in a turn.",
	Reply: reflect.TypeFor[agent.Inspection](), serve: (*Server).inspect,
}, {
	Method: "GET", Path: "/v1/runs/{id}/diff", Name: "getDiff", Summary: "Read a run's changes, as a patch that git apply takes.",
	Media: "text/plain", serve: (*Server).diff,
}, {
	Method: "GET", Path: "/v1/runs/{id}/files/{path...}", Name: "getFile", Summary: "Read a file of up to 64 MiB from a run's workspace.",
	Media: octetStream, serve: (*Server).file,
}, {
	Method: "GET", Path: "/v1/runs/{id}/artifacts/{artifact}", Name: "getArtifact", Summary: "Read an artifact, such as a check's output.",
	Media: octetStream, serve: (*Server).artifact,
}}

var decisionRoutes = []Route{
	decision[agent.Approval](wire.SignalApprove, "Allow, edit or deny a call."),
	decision[agent.Answer](wire.SignalAnswer, "Answer a question."),
	decision[agent.Reconciliation](wire.SignalReconcile, "Decide an unknown outcome, also of a run that has ended."),
	decision[wire.Completion](wire.SignalComplete, "Give its result to a call that waits for its tool."),
	decision[agent.Steer](wire.SignalSteer, "Send a live run's model a message."),
	{
		Method: "POST", Path: "/v1/runs/{id}/cancel", Name: "cancel", Summary: "Ask a run to stop.",
		Reply: reflect.TypeFor[wire.HTTPAck](), serve: (*Server).cancel,
	},
}

func decision[T any](signal, summary string) Route {
	return Route{
		Method: "POST", Path: "/v1/runs/{id}/" + signal, Name: signal, Summary: summary,
		Body: reflect.TypeFor[T](), Reply: reflect.TypeFor[wire.HTTPAck](),
		serve: func(_ *Server, x *exchange.Exchange) error { return decide(x, signal) },
	}
}

var chatRoutes = []Route{
	{Method: "POST", Path: "/ag-ui/{agent}", Name: "agUI", Summary: "Talk to a preset over AG-UI 1.0.", Media: eventStream, serve: chatting(chat.ServeAGUI)},
	{Method: "POST", Path: "/ai-sdk/{agent}", Name: "aiSDK", Summary: "Talk to a preset over the AI SDK's UI message stream.", Media: eventStream, serve: chatting(chat.ServeAISDK)},
	{Method: "GET", Path: "/ai-sdk/{agent}/{chat}/stream", Name: "resumeAISDK", Summary: "Rejoin a chat's live run.", Empty: "There is none.", Media: eventStream, serve: chatting(chat.ResumeAISDK)},
	{Method: "POST", Path: "/a2a/{agent}", Name: "a2a", Summary: "Talk to a preset over A2A 1.0, by JSON-RPC.", serve: chatting(chat.ServeA2A)},
	{Method: "GET", Path: "/a2a/{agent}/.well-known/agent-card.json", Name: "getAgentCard", Summary: "Read a preset's A2A card.", serve: chatting(chat.ServeAgentCard)},
}

func chatting(serve func(*exchange.Exchange) error) func(*Server, *exchange.Exchange) error {
	return func(_ *Server, x *exchange.Exchange) error { return serve(x) }
}

var pageRoutes = []Route{
	{Method: "GET", Path: "/openapi.json", serve: (*Server).description},
	{Method: "GET", Path: "/{$}", serve: (*Server).inbox},
	{Method: "GET", Path: "/runs/{id}", serve: (*Server).runPage},
	{Method: "POST", Path: "/sign-in", Open: true, serve: (*Server).signIn},
	{Method: "POST", Path: "/sign-out", serve: (*Server).signOut},
}

//go:embed openapi.json
var openAPI []byte

func (*Server) description(x *exchange.Exchange) error {
	return x.Write(http.StatusOK, "application/json", openAPI)
}
