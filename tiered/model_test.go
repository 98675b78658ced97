package tiered

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"
)

type modelEntry struct {
	value []byte
	meta  Meta
}

// A model is a map that never evicts. It learns from the store which entries
// went, and judges whether they were the right ones.
type model struct {
	*world
	t       *testing.T
	store   *Store
	random  *rand.Rand
	entries map[Key]*modelEntry
	step    int
}

func TestAgainstModel(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w, s := newWorld(800 << 10)
			m := model{world: w, t: t, store: s, random: rand.New(rand.NewPCG(seed, 0)), entries: map[Key]*modelEntry{}}
			for m.step = range 5000 {
				m.act(seed)
			}
			if s.Stats().Evictions == 0 {
				t.Error("the store never filled")
			}
		})
	}
}

func (m *model) act(seed uint64) {
	key := keyOf(m.random.IntN(1500))
	if seed%2 == 0 {
		m.kill(63) // a change that kills nothing
	}
	switch op := m.random.IntN(1000); {
	case op < 5:
		m.kill(m.random.Uint32N(16))
	case op < 100:
		m.now += m.random.Int64N(10)
	case op < 120:
		m.store.Delete(key)
		delete(m.entries, key)
	case op < 125:
		m.checkStats()
	case op < 500:
		m.get(key)
	default:
		sizes := []int{10, 500, 3000, 3000, 3000 << (seed % 6)}
		m.set(key, valueOf(m.step, m.random.IntN(sizes[m.random.IntN(len(sizes))])), m.randomMeta(seed))
	}
}

func (m *model) randomMeta(seed uint64) Meta {
	meta := Meta{Tick: m.tick, Group: m.random.Uint32N(16)}
	if m.random.IntN(4) == 0 {
		meta.Expires = m.now + m.random.Int64N(500)
	}
	if m.random.Uint64N(4) < seed%4+1 {
		meta.ColdAt = m.now + m.random.Int64N(600) - 200
	}
	return meta
}

func (m *model) live(e *modelEntry) bool { return !m.dead(e.meta) && !due(e.meta.Expires, m.now) }

func (m *model) cold(e *modelEntry) bool { return due(e.meta.ColdAt, m.now) }

func (m *model) get(key Key) {
	value, meta, ok := m.store.Get(key)
	e := m.entries[key]
	if want := e != nil && !due(e.meta.Expires, m.now); ok != want || ok && (meta != e.meta || !bytes.Equal(value, e.value)) {
		m.t.Fatalf("step %d: wrong result of Get (found %v, want %v)", m.step, ok, want)
	}
	if !ok {
		delete(m.entries, key)
		return
	}
	clear(value) // the caller owns it
}

func (m *model) set(key Key, value []byte, meta Meta) {
	added := &modelEntry{value: value, meta: meta}
	before := m.store.stats.Evictions
	stored := m.store.Set(key, value, meta)
	delete(m.entries, key)
	evicted := m.forgetMissing()
	if counted := m.store.stats.Evictions - before; counted != int64(len(evicted)) {
		m.t.Fatalf("step %d: %d evictions, counted as %d", m.step, len(evicted), counted)
	}
	if !stored && m.live(added) && !m.cold(added) {
		m.t.Fatalf("step %d: refused a hot entry", m.step)
	}
	for _, gone := range evicted {
		m.judge(gone, added)
	}
	if stored {
		m.entries[key] = added
	}
	m.checkMemory()
}

// forgetMissing drops what the store dropped, and returns what was still live.
func (m *model) forgetMissing() (evicted []*modelEntry) {
	for key, e := range m.entries {
		if _, ok := m.store.index.get(&key); !ok {
			delete(m.entries, key)
			if m.live(e) {
				evicted = append(evicted, e)
			}
		}
	}
	return evicted
}

func (m *model) judge(gone, added *modelEntry) {
	if m.cold(added) && !m.cold(gone) {
		m.t.Fatalf("step %d: a cold entry displaced a hot one", m.step)
	}
	for _, g := range m.store.generations {
		if g != nil && g.class == cold && !m.cold(gone) {
			m.t.Fatalf("step %d: evicted a hot entry while a cold generation remains", m.step)
		}
	}
}

func (m *model) checkMemory() {
	var used int64
	for _, g := range m.store.generations {
		if g != nil {
			used += g.memory()
		}
	}
	if used != m.store.used || used > m.store.options.Budget-emptyIndexBytes {
		m.t.Fatalf("step %d: holds %d bytes, counted as %d", m.step, used, m.store.used)
	}
}

func (m *model) checkStats() {
	got := m.store.Stats()
	if len(m.forgetMissing()) > 0 {
		m.t.Fatalf("step %d: lost a live entry", m.step)
	}
	want := Stats{Evictions: got.Evictions, Refusals: got.Refusals}
	for _, e := range m.entries {
		if cost := int64(len(e.value) + recordHeader + entryBytes + lookupBytes); m.cold(e) {
			want.ColdEntries, want.ColdBytes = want.ColdEntries+1, want.ColdBytes+cost
		} else {
			want.HotEntries, want.HotBytes = want.HotEntries+1, want.HotBytes+cost
		}
	}
	if got != want {
		m.t.Fatalf("step %d: stats are %+v, want %+v", m.step, got, want)
	}
}
