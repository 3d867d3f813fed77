package snapshot

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"hash/crc32"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// A statCache spares the next snapshot of a workspace from reading unchanged files. Every
// object that it names is part of the snapshot in its root directory's Tree.
type statCache struct {
	Dirs map[string]cachedDir
}

type cachedDir struct {
	Tree  string
	Files []cachedFile // sorted by name
}

type cachedFile struct {
	Name  string
	Stamp stamp
	Blob  string
}

// A stamp changes when a file does. It has the change time, which no program can set back.
type stamp struct {
	Size, Modified, Changed int64
	Inode                   uint64
}

func stampOf(st *unix.Stat_t) stamp { return stamp{st.Size, st.Mtim.Nano(), st.Ctim.Nano(), st.Ino} }

// settled reports whether any write from now on must give another stamp. One in the same tick
// of the file system's clock would not; a time in whole seconds suggests a coarse clock.
func (s stamp) settled(now time.Time) bool {
	tick := 50 * time.Millisecond
	if s.Changed%int64(time.Second) == 0 {
		tick += 2 * time.Second
	}
	return s.Changed < now.Add(-tick).UnixNano()
}

// loadCache returns an empty cache in place of a missing or damaged one.
func (v *Vault) loadCache(name string) statCache {
	data, err := os.ReadFile(v.path(caches, name))
	end := len(data) - crc32.Size
	if err != nil || end < 0 || crc32.ChecksumIEEE(data[:end]) != binary.BigEndian.Uint32(data[end:]) {
		return statCache{}
	}
	var cache statCache
	if gob.NewDecoder(bytes.NewReader(data)).Decode(&cache) != nil || !v.has(trees, cache.Dirs[""].Tree) {
		return statCache{}
	}
	return cache
}

func (v *Vault) saveCache(name string, cache statCache) error {
	var b bytes.Buffer
	if err := gob.NewEncoder(&b).Encode(cache); err != nil {
		return err
	}
	return v.write(caches, name, binary.BigEndian.AppendUint32(b.Bytes(), crc32.ChecksumIEEE(b.Bytes())))
}
