package fair_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reckon/reckon/internal/system/fair"
)

func TestSlotGoesToTheTenantWithTheFewestAndThenToTheOldestRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slots := fair.New(2)
		for i := range 3 {
			if slots.TryTake("big") != (i < 2) {
				t.Fatal("there are not two slots")
			}
		}
		granted := make(chan string, 4)
		queue := func(tenant, name string, age time.Duration) {
			go func() {
				slots.Take(t.Context(), tenant, time.Now().Add(-age))
				granted <- name
			}()
			synctest.Wait()
		}
		queue("big", "new", time.Minute)
		queue("big", "back again", time.Hour)
		queue("small", "small", 0)

		for _, want := range []string{"small", "back again", "new"} {
			slots.Release("big")
			if got := <-granted; got != want {
				t.Errorf("the slot went to %q, want %q", got, want)
			}
		}
	})
}

func TestRequestThatGivesUpTakesNoSlot(t *testing.T) {
	slots := fair.New(1)
	slots.TryTake("a")
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if slots.Take(ended, "b", time.Now()) {
		t.Error("there was no slot to get")
	}
	slots.Release("a")
	if !slots.TryTake("c") {
		t.Error("the slot has been lost")
	}
}

func TestTenantsTakeTurnsAtASingleSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slots := fair.New(1)
		slots.TryTake("a")
		granted := make(chan string, 4)
		for _, tenant := range []string{"a", "a", "a", "b"} {
			go func() {
				slots.Take(t.Context(), tenant, time.Now())
				granted <- tenant
			}()
			time.Sleep(time.Second)
		}
		order := "a"
		for range 4 {
			slots.Release(order[len(order)-1:])
			order += <-granted
			time.Sleep(time.Second)
		}
		if order != "aabaa" {
			t.Errorf("the slot went to %s", order)
		}
	})
}

func TestTenantThatLeavesTheQueueAndComesBackKeepsItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slots := fair.New(1)
		slots.TryTake("a")
		granted := make(chan string, 1)
		queue := func(ctx context.Context, tenant string, since time.Time) {
			go func() {
				if slots.Take(ctx, tenant, since) {
					granted <- tenant
				}
			}()
			time.Sleep(time.Second)
		}
		for _, tenant := range []string{"a", "b", "a", "b", "a", "b"} {
			queue(t.Context(), tenant, time.Now())
		}
		since := time.Now()
		order := "a"
		for range 3 {
			patience, giveUp := context.WithCancel(t.Context())
			queue(patience, "d", since)
			slots.Release(order[len(order)-1:])
			order += <-granted
			giveUp()
			time.Sleep(time.Second)
		}
		if order != "aabd" {
			t.Errorf("the slot went to %s", order)
		}
	})
}
