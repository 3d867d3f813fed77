//go:build crashpoints

package simulation

import (
	"database/sql"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"modernc.org/sqlite"

	"github.com/reckon/reckon/internal/wire"
	"github.com/reckon/reckon/policy"
)

// fault is something that goes wrong. It reports whether it could, at this moment.
type fault struct {
	name   string
	strike func(*simulation) bool
}

// mishaps lose no memory, and may come in any schedule.
var mishaps = []fault{
	{"kill", (*simulation).killOne},
	{"freeze", (*simulation).freezeOne},
	{"lose an answer", (*simulation).loseAnswer},
	{"break a commit", (*simulation).breakCommit},
	{"stall the workers", func(s *simulation) bool { s.faults.stalls = 3; return true }},
	{"cancel", func(s *simulation) bool { return s.ifOpen(func() { s.current.apply(event{cancel: true}) }) }},
	{"terminate", func(s *simulation) bool { return s.ifOpen(s.current.terminate) }},
}

var (
	reset           = fault{"reset", func(s *simulation) bool { s.rewind(false); return true }}
	restoreTemporal = fault{"restore Temporal", func(s *simulation) bool { s.rewind(true); return true }}
	loseTemporal    = fault{"lose Temporal", (*simulation).loseTemporal}
	restoreStore    = fault{"restore the store", (*simulation).restoreStore}
	loseStore       = fault{"lose the store", (*simulation).loseStore}
	restoreDataDir  = fault{"restore a data directory", (*simulation).restoreDataDir}
	loseDataDir     = fault{"lose a data directory", (*simulation).loseDataDir}
)

func faultNames() (names []string) {
	for _, f := range append([]fault{reset, restoreTemporal, loseTemporal, restoreStore, loseStore, restoreDataDir, loseDataDir}, mishaps...) {
		names = append(names, f.name)
	}
	return names
}

// faults is what may go wrong in one schedule.
type faults struct {
	hosts          int
	storeInDataDir bool
	losses         []fault
	left           int
	// odds is how many steps pass between two faults, on average.
	odds int
	// stalls counts the next calls that freeze as they are delivered.
	stalls int
	// sleepers counts the next calls that freeze at the gate sleepAt.
	sleepers int
	sleepAt  string

	storeBackup, dataDirBackup string
	storeLost, dataDirLost     bool
}

// chooseFaults leaves one memory whole that has the run's position: Temporal, the store, or the
// data directory of the only host.
func chooseFaults(random *rand.Rand) faults {
	f := faults{hosts: 1 + random.IntN(2), left: 1 + random.IntN(6), odds: 4 + random.IntN(16)}
	switch random.IntN(12) {
	case 0:
		f.sleepers = policy.MaxAttempts
		f.sleepAt = pick(random, "before-commit", beforeAct)
	case 1, 2:
		f.losses = []fault{reset, restoreTemporal, loseTemporal}
	case 3:
		f.losses = []fault{reset, restoreTemporal, restoreDataDir, loseDataDir}
	case 4, 5, 6:
		f.losses = []fault{restoreStore}
	case 7:
		f.losses = []fault{restoreStore, restoreDataDir, loseDataDir, loseStore}
	case 8:
		f.losses = []fault{restoreDataDir, loseDataDir}
	case 9:
		f.hosts = 1
		f.losses = []fault{restoreStore, reset, restoreTemporal}
	default:
		f.hosts = 1
		f.storeInDataDir = true
		f.losses = []fault{restoreDataDir}
	}
	return f
}

// leaveAWitness reports whether anything that a later run can see knows of the first one.
func (f *faults) leaveAWitness(s *simulation) bool {
	if s.seen[loseStore.name] {
		return false // sessions start empty
	}
	if !f.storeLost || f.hosts == 1 && !f.dataDirLost {
		return true
	}
	_, known := s.storedRun("first")
	return known && !s.seen[reset.name]
}

func (f *faults) onDelivery(s *simulation, d *delivery) {
	if f.stalls > 0 && d.task.name == string(wire.CallTool) {
		f.stalls--
		d.frozenFor = 10 + s.random.IntN(60)
	}
}

// injectFault strikes most often while a call is under way.
func (s *simulation) injectFault() bool {
	f := &s.faults
	if f.sleepers > 0 && s.freezeAt(f.sleepAt) {
		f.sleepers--
		return true
	}
	if f.left == 0 {
		return false
	}
	if len(f.losses) > 0 && s.random.IntN(8) == 0 {
		s.backUp()
	}
	odds := f.odds
	if slices.ContainsFunc(s.deliveries, func(d *delivery) bool { return s.mayMove(d) && d.task.name == string(wire.CallTool) }) {
		odds = max(odds/3, 3)
	}
	if s.random.IntN(odds) != 0 {
		return false
	}
	// Kills and freezes are listed twice, and what ends the run is rare.
	choice := pick(s.random, slices.Concat(mishaps[:5], mishaps[:2], mishaps[5+s.random.IntN(2):][:1])...)
	if len(f.losses) > 0 && s.random.IntN(5) < 2 {
		choice = pick(s.random, f.losses...)
	}
	s.tell("-- %s", choice.name)
	if !choice.strike(s) {
		s.story = s.story[:len(s.story)-1]
		return false
	}
	f.left--
	s.seen[choice.name] = true
	return true
}

func (s *simulation) ifOpen(do func()) bool {
	open := !s.current.closed
	if open {
		do()
	}
	return open
}

// choose returns a delivery on a living process that fits, or nil.
func (s *simulation) choose(fits func(*delivery) bool) *delivery {
	fitting := slices.DeleteFunc(slices.Clone(s.deliveries), func(d *delivery) bool { return d.process.dead || !fits(d) })
	if len(fitting) == 0 {
		return nil
	}
	return pick(s.random, fitting...)
}

func (s *simulation) killOne() bool {
	d := s.choose(s.mayMove)
	if d != nil {
		s.kill(d.process)
	}
	return d != nil
}

func (s *simulation) killAll() {
	for _, p := range s.processes {
		s.kill(p)
	}
}

func (s *simulation) freezeOne() bool {
	d := s.choose(func(d *delivery) bool { return len(d.waiting) > 0 && d.task != nil })
	if d != nil {
		d.frozenFor = 10 + s.random.IntN(60)
		s.passTime(3 * time.Second)
	}
	return d != nil
}

// freezeAt freezes a call that has come to a gate, unless it has slept there already.
func (s *simulation) freezeAt(gate string) bool {
	d := s.choose(func(d *delivery) bool {
		return d.task != nil && d.task.name == string(wire.CallTool) && !d.slept && len(d.waiting) > 0 && d.waiting[0].name == gate
	})
	if d != nil {
		s.tell("-- freeze at %s", gate)
		d.slept = true
		d.frozenFor = 30 + s.random.IntN(120)
	}
	return d != nil
}

// loseAnswer makes Temporal give up on an activity that is going on, or has returned.
func (s *simulation) loseAnswer() bool {
	d := s.choose(func(d *delivery) bool { return slices.Contains(s.openTasks(), d.task) && d.task.current == d })
	if d != nil {
		s.timeOut(d.task)
	}
	return d != nil
}

func (s *simulation) breakCommit() bool {
	d := s.choose(func(d *delivery) bool { return len(d.waiting) > 0 && strings.HasSuffix(d.waiting[0].name, "-commit") })
	if d != nil {
		s.release(d, errOutage)
	}
	return d != nil
}

// loseTemporal is followed by what a caller would do, which is to start the run again.
func (s *simulation) loseTemporal() bool {
	s.current.terminate()
	s.executions = nil
	s.startRun(s.current.workflowID)
	return true
}

func (s *simulation) backUp() {
	f := &s.faults
	if !f.storeInDataDir && (f.storeBackup == "" || s.random.IntN(3) == 0) && !s.seen[loseStore.name] {
		f.storeBackup = filepath.Join(s.dir, s.newID()+".db")
		s.copyPages(pageCopier.NewBackup)
	}
	if f.dataDirBackup == "" || s.random.IntN(3) == 0 {
		f.dataDirBackup = filepath.Join(s.dir, s.newID())
		s.must(os.CopyFS(f.dataDirBackup, os.DirFS(s.processes[0].dir)))
	}
}

// restoreStore replaces the file with the workers stopped, or restores into it under their feet,
// which is how a failover looks to them.
func (s *simulation) restoreStore() bool {
	if s.faults.storeBackup == "" || s.seen[loseStore.name] {
		return false
	}
	s.faults.storeLost = true
	if s.random.IntN(2) == 0 {
		s.removeStore()
		backup, err := os.ReadFile(s.faults.storeBackup)
		s.must(err)
		s.must(os.WriteFile(s.storePath, backup, 0o600))
		return true
	}
	s.copyPages(pageCopier.NewRestore)
	s.passTime(2 * time.Second)
	return true
}

// pageCopier is a connection of SQLite's driver.
type pageCopier interface {
	NewBackup(to string) (*sqlite.Backup, error)
	NewRestore(from string) (*sqlite.Backup, error)
}

// copyPages copies between the store, which may be in use, and its backup.
func (s *simulation) copyPages(begin func(pageCopier, string) (*sqlite.Backup, error)) {
	db, err := sql.Open("sqlite", s.storePath)
	s.must(err)
	defer db.Close()
	conn, err := db.Conn(s.t.Context())
	s.must(err)
	defer conn.Close()
	s.must(conn.Raw(func(driver any) error {
		copying, err := begin(driver.(pageCopier), s.faults.storeBackup)
		s.must(err)
		_, err = copying.Step(-1)
		s.must(err)
		return copying.Finish()
	}))
}

func (s *simulation) loseStore() bool {
	s.faults.storeLost = true
	s.removeStore()
	return true
}

func (s *simulation) removeStore() {
	s.killAll()
	for _, suffix := range []string{"", "-wal", "-shm"} {
		s.must(os.RemoveAll(s.storePath + suffix))
	}
}

// restoreDataDir may leave the worker running, unless its store is in the directory.
func (s *simulation) restoreDataDir() bool {
	f, p := &s.faults, s.processes[0]
	if f.dataDirBackup == "" {
		return false
	}
	if f.storeInDataDir || s.random.IntN(2) == 0 {
		s.kill(p)
	}
	f.storeLost = f.storeLost || f.storeInDataDir
	s.setAside(p)
	s.must(os.CopyFS(p.dir, os.DirFS(f.dataDirBackup)))
	return true
}

func (s *simulation) loseDataDir() bool {
	s.kill(s.processes[0])
	s.setAside(s.processes[0])
	s.must(os.Mkdir(s.processes[0].dir, 0o700))
	s.faults.dataDirBackup = ""
	return true
}

func (s *simulation) setAside(p *process) {
	s.faults.dataDirLost = true
	s.must(os.Rename(p.dir, p.dir+"-"+s.newID()))
}
