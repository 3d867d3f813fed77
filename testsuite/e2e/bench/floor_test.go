package bench

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/reckon/reckon/internal/fake/expect"
	"github.com/reckon/reckon/internal/models/chat"
)

// floor is the least that a round can cost if each turn is sent along with the call before it, as reckon's is.
// If it is durable it also makes the writes that may not be left out or reordered, each as small as can be.
// Only one may run at a time.
type floor struct {
	bare *baseline
	dir  string
	db   *sql.DB
	// transcript is all of the conversation if the floor is durable, and otherwise its prompt and last round.
	transcript []chat.Message
	// results takes a result from the call to the turn, and asking tells the call that it may report.
	results chan chat.Message
	asking  chan struct{}
}

func newFloor(b *testing.B, bare *baseline) *floor {
	dir := b.TempDir()
	db, err := sql.Open("sqlite", "file:"+dir+"/floor.db?_pragma=journal_mode(wal)&_pragma=synchronous(full)")
	expect.NoError(b, err)
	b.Cleanup(func() { _ = db.Close() })
	_, err = db.ExecContext(b.Context(), "CREATE TABLE records (body TEXT)")
	expect.NoError(b, err)
	return &floor{bare: bare, dir: dir, db: db, results: make(chan chat.Message, 1), asking: make(chan struct{}, 1)}
}

func (f *floor) LoopAhead(ctx workflow.Context, durable bool) error {
	ctx = workflow.WithStartToCloseTimeout(ctx, time.Minute)
	var reply chat.Message
	err := workflow.ExecuteActivity(ctx, f.AskAhead, durable).Get(ctx, &reply)
	for err == nil && len(reply.Calls) > 0 {
		call := workflow.ExecuteActivity(ctx, f.CallAhead, reply.Calls[0], durable)
		turn := workflow.ExecuteActivity(ctx, f.AskAhead, durable)
		reply = chat.Message{}
		err = errors.Join(call.Get(ctx, nil), turn.Get(ctx, &reply))
	}
	return err
}

func (f *floor) CallAhead(ctx context.Context, call chat.Call, durable bool) error {
	act := f.bare.Call
	if durable {
		act = f.actOnce
	}
	result, err := act(ctx, call)
	f.results <- result
	<-f.asking
	return err
}

// actOnce locks, claims, leaves a trail, acts, and stores a receipt.
func (f *floor) actOnce(ctx context.Context, call chat.Call) (chat.Message, error) {
	lock, err := os.CreateTemp(f.dir, "lock")
	if err != nil {
		return chat.Message{}, err
	}
	defer lock.Close()
	if err := errors.Join(syscall.Flock(int(lock.Fd()), syscall.LOCK_EX), f.commit(ctx, call.Arguments), f.leaveTrail(call)); err != nil {
		return chat.Message{}, err
	}
	result, err := f.bare.Call(ctx, call)
	_, unspooled := lock.WriteString(result.Text)
	return result, errors.Join(err, unspooled, f.commit(ctx, result.Text), os.Remove(lock.Name()))
}

func (f *floor) leaveTrail(call chat.Call) error {
	trail, err := os.OpenFile(filepath.Join(f.dir, "trail"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = trail.WriteString(call.ID)
	return errors.Join(err, trail.Sync(), trail.Close())
}

// AskAhead, if it is durable, records a model call before it is sent and its reply before it is reported.
func (f *floor) AskAhead(ctx context.Context, durable bool) (chat.Message, error) {
	first := len(f.transcript) == 0
	next := chat.Message{Role: chat.User, Text: "Go on."}
	if !first {
		next = <-f.results
	}
	f.transcript = append(f.transcript, next)
	var unrecorded error
	if durable {
		unrecorded = f.commit(ctx, next.Text)
	}
	if !first {
		f.asking <- struct{}{}
	}
	reply, err := f.bare.Ask(ctx, f.transcript)
	if durable {
		err = errors.Join(err, unrecorded, f.commit(ctx, fmt.Sprint(reply.Calls)))
	} else {
		f.transcript = f.transcript[:1]
	}
	f.transcript = append(f.transcript, reply)
	return reply, err
}

func (f *floor) commit(ctx context.Context, body string) error {
	_, err := f.db.ExecContext(context.WithoutCancel(ctx), "INSERT INTO records VALUES ($1)", body)
	return err
}
