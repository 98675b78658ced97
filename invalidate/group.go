package invalidate

import (
	"cmp"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/freshsql/freshsql/internal/catalog"
)

// A Group is the counters that a result depends on.
type Group struct {
	// ID finds the group again from a stored entry. It is 0, the group of the
	// epoch alone, once there is no room to remember more: such entries are
	// judged as strictly as any, but their bytes are reclaimed later.
	ID       uint32
	counters []*Counter
}

// Group returns the group of the given counters and the epoch.
func (c *Counters) Group(counters []*Counter) *Group {
	counters = append(slices.Clone(counters), c.epoch)
	slices.SortFunc(counters, func(a, b *Counter) int { return cmp.Compare(a.id, b.id) })
	counters = slices.Compact(counters)
	key := make([]byte, 0, 64)
	for _, counter := range counters {
		key = binary.AppendUvarint(key, uint64(counter.id))
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if g := c.groupIDs[string(key)]; g != nil {
		return g
	}
	g := &Group{counters: counters}
	if size := 128 + len(key) + 8*cap(counters); size <= c.groupRoom {
		c.groupRoom -= size
		groups := append(*c.groups.Load(), g)
		g.ID = uint32(len(groups) - 1)
		c.groupIDs[string(key)] = g
		c.groups.Store(&groups)
	}
	return g
}

// GroupByID returns the group that has the given ID.
func (c *Counters) GroupByID(id uint32) *Group { return (*c.groups.Load())[id] }

// Size returns the bytes that holding on to the group costs.
func (g *Group) Size() int {
	if g.ID != 0 {
		return 0
	}
	return 32 + 8*cap(g.counters)
}

// Unchanged reports whether no counter has moved since tick, and none is in flight.
func (g *Group) Unchanged(tick Tick) bool {
	for _, counter := range g.counters {
		if counter.changed.Load() > tick {
			return false
		}
	}
	return true
}

// MovedSince reports whether a counter has moved since tick, and is no longer in flight.
func (g *Group) MovedSince(tick Tick) bool {
	return slices.ContainsFunc(g.counters, func(c *Counter) bool {
		changed := c.changed.Load()
		return changed > tick && changed != inFlight
	})
}

// Subject returns the group's tables.
func (c *Counters) Subject(g *Group, in *Catalog) Subject {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := Subject{In: in}
	for _, counter := range g.counters {
		if counter.name != (catalog.Name{}) {
			s.Tables = append(s.Tables, counter.name)
		} else if slices.Contains(c.tables.overflow[:], counter) {
			s.Unnamed = true
		}
	}
	return s
}

// Unpurged reports whether no purge or change of schema has come since tick.
func (g *Group) Unpurged(tick Tick) bool {
	for _, counter := range g.counters {
		if counter.purged.Load() > tick {
			return false
		}
	}
	return true
}

// PurgeStatement drops the results of the statement that has the given hash.
func (c *Counters) PurgeStatement(hash uint32) {
	if c.Peers != nil {
		c.Peers.Note(Report{Statement: &hash})
	}
	c.purgeStatementHere(hash)
}

func (c *Counters) purgeStatementHere(hash uint32) {
	const limit = 512
	c.mu.Lock()
	defer c.mu.Unlock()
	purged := maps.Clone(*c.statements.Load())
	if len(purged) >= limit {
		c.moveLocked(Purge, 0, c.epoch)
		purged = map[uint32]Tick{}
	}
	purged[hash] = c.ticks.Load() + 1
	c.statements.Store(&purged)
	c.moveLocked(Purge, 0)
}

// StatementPurged reports whether PurgeStatement has been called since tick.
func (c *Counters) StatementPurged(hash uint32, tick Tick) bool {
	purged := *c.statements.Load()
	return len(purged) > 0 && purged[hash] > tick
}
