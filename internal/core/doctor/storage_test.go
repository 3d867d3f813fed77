package doctor

import (
	"strings"
	"testing"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/system/disk"
)

func TestDoctorNamesEachSettingThatCanLoseAClaim(t *testing.T) {
	const ok, warning, failing = agent.HealthOK, agent.HealthWarning, agent.HealthFailing
	for _, c := range []struct {
		change               func(*store.Durability)
		durability, failover agent.Health
		names                string
	}{
		{func(*store.Durability) {}, ok, ok, "no replicas"},
		{func(d *store.Durability) { d.Fsync = false }, failing, ok, "fsync"},
		{func(d *store.Durability) { d.FullPageWrites = false }, failing, ok, "full_page_writes"},
		{func(d *store.Durability) { d.SynchronousCommit = "off" }, failing, ok, "synchronous_commit"},
		{func(d *store.Durability) { d.SynchronousCommit = "local" }, ok, ok, "no replicas"},
		{func(d *store.Durability) { d.Standby = true }, failing, ok, "standby"},
		{func(d *store.Durability) { d.Replicas = 2 }, ok, warning, "synchronous_standby_names"},
		{func(d *store.Durability) { d.SynchronousStandbys = "*" }, ok, ok, "waits for a synchronous replica"},
		{func(d *store.Durability) { d.SynchronousStandbys, d.SynchronousCommit = "*", "local" }, ok, warning, "is local"},
	} {
		settings := store.Durability{Fsync: true, FullPageWrites: true, SynchronousCommit: "on"}
		c.change(&settings)
		durability, failover := judgeDurability(settings), judgeFailover(settings)
		if durability.Health != c.durability || failover.Health != c.failover || !strings.Contains(durability.Detail+failover.Detail, c.names) {
			t.Errorf("%+v: got %+v and %+v", settings, durability, failover)
		}
	}
}

func TestDoctorWarnsBeforeTheDiskIsFull(t *testing.T) {
	for space, want := range map[disk.Space]agent.Health{
		{Bytes: 1 << 30}:                 agent.HealthOK,
		{Bytes: 1<<30 - 1}:               agent.HealthWarning,
		{Bytes: 16<<20 - 1}:              agent.HealthFailing,
		{Bytes: 1 << 40, NoInodes: true}: agent.HealthFailing,
	} {
		if got, detail := judgeSpace(space); got != want {
			t.Errorf("%+v: %s (%s), want %s", space, got, detail, want)
		}
	}
}
