package tiered

import (
	"encoding/binary"
	"slices"
)

const (
	ghostsPerBucket = 8
	// The table holds between half this many and this many keys for each entry.
	maxGhostsPerEntry = 3
)

// ghosts holds fingerprints of keys that were removed lately, newest first in
// each bucket. A key that comes back skips probation, which lets a new working
// set displace an old one.
type ghosts [][ghostsPerBucket]uint16

func (g ghosts) bucket(key *Key) (bucket []uint16, fingerprint uint16) {
	if len(g) == 0 {
		return nil, 0
	}
	i := binary.LittleEndian.Uint64(key[8:]) % uint64(len(g))
	return g[i][:], binary.LittleEndian.Uint16(key[16:]) | 1
}

func (g ghosts) add(key *Key) {
	if bucket, fingerprint := g.bucket(key); bucket != nil {
		copy(bucket[1:], bucket)
		bucket[0] = fingerprint
	}
}

func (g ghosts) has(key *Key) bool { return slices.Contains(g.bucket(key)) }

// resize forgets every key if the table's size no longer suits the number of entries.
func (g *ghosts) resize(entries int64) {
	most := int(entries*maxGhostsPerEntry/ghostsPerBucket) + 2
	if len(*g) < most/2 || len(*g) > most {
		*g = make(ghosts, most*2/3)
	}
}
