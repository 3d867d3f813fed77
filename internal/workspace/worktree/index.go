package worktree

import (
	"bytes"
	"encoding/hex"
	"strings"

	"golang.org/x/crypto/cryptobyte"
)

// The format is that of gitformat-index(5), in versions 2 to 4.
const (
	// statSize is the length of the times, mode and size that begin an entry.
	statSize = 40
	// extendedFlag says that two more bytes of flags follow.
	extendedFlag = 0x4000
	// compressedVersion gives each name as a change to the one before, and pads no entry.
	compressedVersion = 4
	// maxNameBytes bounds what compressed names can grow to, in all the indexes of a walk together.
	maxNameBytes = 256 << 20
)

// index is the names in one of git's index files.
type index struct {
	names []string
	// shared is set if the index is split. It is the id of the file with the other names.
	shared string
	// deleted is a bitmap of those among the other names that no longer count.
	deleted []byte
}

// parseIndex returns false for content that is damaged, or of an unknown version. It adds the length of
// the names to total.
func parseIndex(content []byte, hashSize int, total *int) (index, bool) {
	rest := cryptobyte.String(content)
	var version, count uint32
	hasHeader := bytes.HasPrefix(content, []byte("DIRC")) && rest.Skip(4) && rest.ReadUint32(&version) && rest.ReadUint32(&count)
	if !hasHeader || version < 2 || version > compressedVersion {
		return index{}, false
	}
	var parsed index
	name := ""
	for range count {
		var ok bool
		name, ok = readEntry(&rest, version, hashSize, name)
		*total += len(name)
		if !ok || *total > maxNameBytes {
			return index{}, false
		}
		parsed.names = append(parsed.names, name)
	}
	// Extensions follow, and then a checksum.
	for len(rest) > hashSize {
		var signature, body []byte
		var size uint32
		if !rest.ReadBytes(&signature, 4) || !rest.ReadUint32(&size) || !rest.ReadBytes(&body, int(size)) {
			return index{}, false
		}
		if string(signature) == "link" && len(body) >= hashSize {
			parsed.shared = hex.EncodeToString(body[:hashSize])
			parsed.deleted = body[hashSize:]
		}
	}
	if strings.Trim(parsed.shared, "0") == "" {
		parsed.shared = ""
	}
	return parsed, true
}

// readEntry returns the name in the next entry.
func readEntry(rest *cryptobyte.String, version uint32, hashSize int, previous string) (string, bool) {
	before := len(*rest)
	var flags uint16
	if !rest.Skip(statSize+hashSize) || !rest.ReadUint16(&flags) {
		return "", false
	}
	if flags&extendedFlag != 0 && !rest.Skip(2) {
		return "", false
	}
	kept := ""
	if version == compressedVersion {
		dropped, ok := readOffset(rest, len(previous))
		if !ok {
			return "", false
		}
		kept = previous[:len(previous)-dropped]
	}
	name, after, ended := bytes.Cut(*rest, []byte{0})
	*rest = after
	padding := 0
	if version != compressedVersion {
		padding = (8 - (before-len(after))%8) % 8
	}
	return kept + string(name), ended && rest.Skip(padding)
}

// readOffset reads a number of at most limit, in git's encoding of seven bits to a byte.
func readOffset(rest *cryptobyte.String, limit int) (int, bool) {
	value := 0
	for value <= limit {
		var next uint8
		if !rest.ReadUint8(&next) {
			break
		}
		value = value<<7 | int(next&0x7f)
		if next&0x80 == 0 {
			return value, value <= limit
		}
		value++
	}
	return 0, false
}

// withoutDeleted drops the names whose bits are set in an EWAH bitmap. That is a series of markers,
// each of which stands for a run of equal words and counts the literal words after it.
func withoutDeleted(names []string, bitmap cryptobyte.String) []string {
	const wordBits = 64
	var size uint32
	var words cryptobyte.String
	if !bitmap.Skip(4) || !bitmap.ReadUint32(&size) || !bitmap.ReadBytes((*[]byte)(&words), int(size)*wordBits/8) {
		return names
	}
	var kept []string
	// take goes through the names for which one word has bits.
	take := func(word uint64) {
		count := min(wordBits, len(names))
		for bit, name := range names[:count] {
			if word>>bit&1 == 0 {
				kept = append(kept, name)
			}
		}
		names = names[count:]
	}
	var marker, literal uint64
	for words.ReadUint64(&marker) {
		for run := uint32(marker >> 1); run > 0 && len(names) > 0; run-- {
			take(-(marker & 1))
		}
		for literals := marker >> 33; literals > 0 && words.ReadUint64(&literal); literals-- {
			take(literal)
		}
	}
	return append(kept, names...)
}
