package web

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/core/feed"
	"github.com/reckon/reckon/internal/parse/plainjson"
	"github.com/reckon/reckon/internal/text"
	"github.com/reckon/reckon/internal/web/access"
	"github.com/reckon/reckon/internal/web/exchange"
	"github.com/reckon/reckon/internal/web/page"
	"github.com/reckon/reckon/internal/wire"
)

const (
	inboxItems = 50
	// messagesBefore is how much of its conversation an item shows.
	messagesBefore = 6
)

// frame is what every page has. Its links are relative, so that the handler can be mounted under any path.
func (s *Server) frame(x *exchange.Exchange) page.Frame {
	depth := strings.Count(x.R.URL.EscapedPath(), "/") - 1
	return page.Frame{
		Root:     "./" + strings.Repeat("../", max(depth, 0)),
		Who:      x.Caller.Name,
		SignsOut: len(s.settings.Tokens) > 0 && x.Caller.Name != "" && x.R.Header.Get("Authorization") == "",
		Links:    s.settings,
	}
}

func show(x *exchange.Exchange, status int, write func(io.Writer) error) error {
	var html bytes.Buffer
	if err := write(&html); err != nil {
		return err
	}
	x.W.Header().Set("Content-Security-Policy", page.Policy)
	x.W.Header().Set("Referrer-Policy", "same-origin")
	return x.Write(status, "text/html; charset=utf-8", html.Bytes())
}

// inbox answers each look of an open page with one query, unless there is news.
func (s *Server) inbox(x *exchange.Exchange) error {
	ctx := x.R.Context()
	q := queryOf(x)
	found, err := x.Admin.PendingInStore(ctx, x.Asker(), wire.PendingInput{Tenant: q.Get("tenant"), Paging: wire.Paging{After: q.Get("cursor"), Limit: inboxItems}})
	if err != nil {
		return err
	}
	version := strconv.Quote(text.Digest(plainjson.Must(found))[:16])
	x.W.Header().Set("ETag", version)
	if x.R.Header.Get("If-None-Match") == version {
		return x.Write(http.StatusNotModified, "text/html", nil)
	}
	inbox := page.Inbox{Frame: s.frame(x), Tenant: q.Get("tenant"), Next: found.Next}
	for _, pending := range found.Items {
		item, err := inboxItem(x, pending)
		if err != nil {
			return err
		}
		inbox.Items = append(inbox.Items, item)
	}
	return show(x, http.StatusOK, inbox.Write)
}

func inboxItem(x *exchange.Exchange, pending agent.Pending) (page.Item, error) {
	item := page.Item{Pending: pending}
	view, err := x.Admin.View(x.R.Context(), x.Asker(), wire.RunName{ID: pending.RunID})
	if err == nil {
		item.Scope = view.Record.Scope
		item.Ended = !view.Record.Live()
		item.Before, err = view.LastMessages(x.R.Context(), messagesBefore)
	}
	if _, refused := errors.AsType[*agent.Error](err); refused {
		return item, nil // it can be decided all the same
	}
	return item, err
}

func (s *Server) runPage(x *exchange.Exchange) error {
	ctx := x.R.Context()
	run := runOf(x)
	view, refused, err := x.View(ctx, wire.RunName{ID: run.ID()})
	if err != nil {
		return err
	}
	if refused != nil {
		status := agent.Status{RunID: run.ID(), State: agent.StateDone, Result: refused}
		return show(x, http.StatusOK, page.Run{Frame: s.frame(x), Report: agent.Report{Status: status}}.Write)
	}
	events, err := view.Events(ctx) // first, so that the page misses nothing
	if err != nil {
		return err
	}
	shown, err := page.LoadRun(ctx, run)
	if err != nil {
		return err
	}
	shown.Frame = s.frame(x)
	shown.Events = events
	shown.Cursor = wire.Cursor{First: feed.FirstExecution(view.Record), After: len(events)}.String()
	return show(x, http.StatusOK, shown.Write)
}

// problemPage has the form to sign in, if that is the problem.
func (s *Server) problemPage(x *exchange.Exchange, err error) error {
	problem := page.Problem{Frame: s.frame(x), Reason: exchange.Refusal(err).Reason}
	problem.SignIn = errors.Is(err, access.ErrNoToken) || errors.Is(err, access.ErrTooManyStrangers)
	problem.Wrong = x.R.Method == http.MethodPost
	problem.Next = cmp.Or(x.R.PostForm.Get("next"), strings.TrimPrefix(x.R.URL.EscapedPath(), "/"))
	return show(x, exchange.Status(err), problem.Write)
}

func (s *Server) signIn(x *exchange.Exchange) error {
	body, err := x.Body(16 << 10)
	if err != nil {
		return err
	}
	x.R.PostForm, _ = url.ParseQuery(string(body)) // what cannot be read has no token
	cookie, err := s.guard.SignIn(x.R.PostForm.Get("token"))
	if err != nil {
		return err
	}
	var next string
	if id, isRun := strings.CutPrefix(x.R.PostForm.Get("next"), "runs/"); isRun && !strings.ContainsAny(id, `/\`) {
		next = "runs/" + id
	}
	return goTo(x, cookie, next)
}

func (s *Server) signOut(x *exchange.Exchange) error { return goTo(x, s.guard.SignOut(), "") }

func goTo(x *exchange.Exchange, cookie *http.Cookie, path string) error {
	http.SetCookie(x.W, cookie)
	x.W.Header().Set("Location", "./"+path)
	return x.Write(http.StatusSeeOther, "text/plain", nil)
}
