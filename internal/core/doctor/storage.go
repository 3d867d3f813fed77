package doctor

import (
	"context"
	"fmt"
	"strings"

	"github.com/reckon/reckon/agent"
	"github.com/reckon/reckon/internal/durable/store"
	"github.com/reckon/reckon/internal/system/disk"
	"github.com/reckon/reckon/internal/workspace"
)

const (
	// leastSpace is the size of one artifact, and lowSpace what a few checkpoints may take.
	leastSpace = store.MaxArtifactBytes
	lowSpace   = 1 << 30
)

// examineDisks checks the data directory, and a SQLite store that lies outside it.
func (d *Doctor) examineDisks() []agent.Diagnosis {
	found := []agent.Diagnosis{examineDisk("disk space", d.Config.DataDir)}
	if d.Config.StoreIsFile() && !workspace.Within(d.Config.Store, d.Config.DataDir) {
		found = append(found, examineDisk("store's disk space", d.Config.Store))
	}
	return found
}

func examineDisk(check, path string) agent.Diagnosis {
	space, err := disk.Free(path)
	if err != nil {
		return agent.Diagnosis{Check: check, Health: agent.HealthFailing, Detail: err.Error()}
	}
	health, detail := judgeSpace(space)
	return agent.Diagnosis{Check: check, Health: health, Detail: "the disk of " + path + " " + detail}
}

func judgeSpace(space disk.Space) (agent.Health, string) {
	const advice = "; make room with `reckon gc`, and delete nothing in the data directory by hand"
	free := fmt.Sprintf("has %d MiB free", space.Bytes>>20)
	switch {
	case space.NoInodes:
		return agent.HealthFailing, "has no free inodes" + advice
	case space.Bytes < leastSpace:
		return agent.HealthFailing, free + advice
	case space.Bytes < lowSpace:
		return agent.HealthWarning, free + advice
	}
	return agent.HealthOK, free
}

// examineDurability checks that PostgreSQL keeps what it has committed. An action follows the
// commit of its claim, so a claim that is then forgotten leaves an action with no record.
func (d *Doctor) examineDurability(ctx context.Context) []agent.Diagnosis {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	settings, err := d.Store.Durability(ctx)
	if err != nil {
		return []agent.Diagnosis{{Check: "durability", Health: agent.HealthWarning, Detail: "PostgreSQL's settings cannot be read: " + err.Error()}}
	}
	if settings == nil {
		return nil
	}
	return []agent.Diagnosis{judgeDurability(*settings), judgeFailover(*settings)}
}

func judgeDurability(d store.Durability) agent.Diagnosis {
	var faults []string
	if d.Standby {
		faults = append(faults, "the server is a standby; point the store at the primary")
	}
	if !d.Fsync {
		faults = append(faults, "fsync is off, so a power cut can lose claims or corrupt the store; turn it on")
	}
	if d.SynchronousCommit == "off" {
		faults = append(faults, "synchronous_commit is off, so a crash can lose the claims of actions that have run; turn it on")
	}
	if !d.FullPageWrites {
		faults = append(faults, "full_page_writes is off, so a power cut can corrupt the store; turn it on")
	}
	if len(faults) > 0 {
		return agent.Diagnosis{Check: "durability", Health: agent.HealthFailing, Detail: strings.Join(faults, ". Also, ")}
	}
	return agent.Diagnosis{Check: "durability", Health: agent.HealthOK, Detail: "PostgreSQL is a primary, and has each commit on disk before it answers"}
}

func judgeFailover(d store.Durability) agent.Diagnosis {
	const risk = ", so a failover can lose the claims of actions that have run; "
	found := agent.Diagnosis{Check: "failover", Health: agent.HealthWarning}
	named := strings.TrimSpace(d.SynchronousStandbys) != ""
	waits := d.SynchronousCommit != "off" && d.SynchronousCommit != "local"
	switch {
	case named && waits:
		found.Health = agent.HealthOK
		found.Detail = "each commit waits for a synchronous replica; fail over only to one that is"
	case named:
		found.Detail = "synchronous_commit is " + d.SynchronousCommit + " and waits for no replica" + risk + "set it to on"
	case d.Replicas > 0:
		found.Detail = "there are replicas and none is synchronous" + risk + "set synchronous_standby_names"
	default:
		found.Health = agent.HealthOK
		found.Detail = "PostgreSQL shows no replicas"
	}
	return found
}
