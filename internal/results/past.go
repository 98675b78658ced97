package results

import (
	"encoding/binary"
	"sync/atomic"

	"github.com/freshsql/freshsql/internal/reason"
	"github.com/freshsql/freshsql/tiered"
)

// pastEntries remembers a little of the latest fills. The store reclaims a dead
// entry early, and its next read should still count as invalidated or expired. Only
// statistics depend on it, so a slot's words need not change together.
type pastEntries [256]struct {
	key, tick atomic.Uint64
	expires   atomic.Int64
}

func (p *pastEntries) note(key *tiered.Key, m *tiered.Meta) {
	slot := &p[key[8]]
	slot.key.Store(binary.LittleEndian.Uint64(key[:]))
	slot.tick.Store(m.Tick)
	slot.expires.Store(m.Expires)
}

// missReason returns why the store has no entry for a read.
func (p *pastEntries) missReason(r *Request) reason.Reason {
	key := &r.key
	slot := &p[key[8]]
	if slot.key.Load() != binary.LittleEndian.Uint64(key[:]) {
		return reason.NotStored
	}
	switch expires, tick := slot.expires.Load(), slot.tick.Load(); {
	case expires != 0 && int64(r.Start) >= expires:
		return reason.Expired
	case !r.Plan.Group.Unpurged(tick), r.MaxAge == 0 && !r.Plan.Group.Unchanged(tick):
		return reason.Invalidated
	}
	return reason.NotStored
}
