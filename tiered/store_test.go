package tiered

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
)

func keyOf(i int) Key { return sha256.Sum256(binary.AppendVarint(nil, int64(i))) }

// noise supplies values: any two slices of it differ.
var noise = func() []byte {
	b := make([]byte, 33<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}()

func valueOf(i, size int) []byte { return noise[i%(1<<20):][:size] }

// A world is the clock and the invalidations that a store sees.
type world struct {
	now    int64
	tick   uint64
	killed [64]uint64 // by group: entries of an earlier tick are dead
	checks int
}

func (w *world) kill(group uint32) {
	w.tick++
	w.killed[group] = w.tick
}

func (w *world) dead(m Meta) bool { return m.Tick < w.killed[m.Group] }

func newWorld(budget int64) (*world, *Store) {
	w := &world{now: 1}
	return w, New(Options{
		Budget:  budget,
		Now:     func() int64 { return w.now },
		Dead:    func(m Meta) bool { w.checks++; return w.dead(m) },
		Changes: func() uint64 { return w.tick },
	})
}

// fill sets the keys from first up to last.
func fill(s *Store, first, last, size int, m Meta) {
	for i := first; i < last; i++ {
		s.Set(keyOf(i), valueOf(i, size), m)
	}
}

// held counts the keys from first up to last that are in the store.
func held(s *Store, first, last int) (n int) {
	for i := first; i < last; i++ {
		if _, ok := s.Peek(keyOf(i)); ok {
			n++
		}
	}
	return n
}

// capacity returns how many values of that size fit in a store like s.
func capacity(s *Store, size int) (n int) {
	_, scratch := newWorld(s.options.Budget)
	for ; scratch.stats.Evictions == 0; n++ {
		fill(scratch, n, n+1, size, Meta{})
	}
	return n - 1
}

func TestValuesOfEverySize(t *testing.T) {
	for _, budget := range []int64{800 << 10, 5 << 20, 32 << 20} {
		_, s := newWorld(budget)
		if s.MaxValue() < int(budget/3) {
			t.Errorf("budget %d: MaxValue is only %d", budget, s.MaxValue())
		}
		small := s.maxCapacity / 8
		for i, size := range []int{0, 1, 100, small - 1, small, small + 1, s.maxCapacity, s.MaxValue(), s.MaxValue()} {
			want := Meta{Tick: 1, Group: 2, Statement: 3, Created: 4, Cost: 5, Expires: 6, ColdAt: 7}
			s.Set(keyOf(i), valueOf(i, size), want)
			if got, m, ok := s.Get(keyOf(i)); !ok || m != want || !bytes.Equal(got, valueOf(i, size)) {
				t.Errorf("budget %d, size %d: got %d bytes, %+v, %v", budget, size, len(got), m, ok)
			}
		}
		if s.Set(keyOf(8), valueOf(0, s.MaxValue()+1), Meta{}) || held(s, 8, 9) != 0 {
			t.Errorf("budget %d: an oversize value must be refused, and remove the old one", budget)
		}
	}
}

func TestBigcacheNeitherGrowsNorEvicts(t *testing.T) {
	for _, capacity := range []int{minCapacity, 104 << 10, maxCapacity} {
		for _, size := range []int{0, 77, 1000, capacity / 8} {
			g := newGeneration(probation, capacity)
			for i := 0; g.fits(size); i++ {
				key := keyOf(i)
				g.append(&key, valueOf(i, size), Meta{})
			}
			if n := len(g.entries); g.cache.Capacity() > capacity || g.cache.Len() != n || n > math.MaxUint16 {
				t.Errorf("capacity %d: bigcache has %d of %d values in %d bytes", capacity, g.cache.Len(), n, g.cache.Capacity())
			}
		}
	}
}

func TestLargeValueIsCopied(t *testing.T) {
	_, s := newWorld(1 << 20)
	value := bytes.Clone(valueOf(0, 100_000))
	s.Set(keyOf(0), value, Meta{})
	for range 2 {
		clear(value)
		if value, _, _ = s.Get(keyOf(0)); !bytes.Equal(value, valueOf(0, 100_000)) {
			t.Fatal("the caller's write changed the stored value")
		}
	}
}

func TestKeysWithOnePrefixAreToldApart(t *testing.T) {
	_, s := newWorld(1 << 20)
	a, b := Key{31: 1}, Key{31: 2}
	s.Set(a, valueOf(0, 100_000), Meta{})
	if _, _, ok := s.Get(b); ok || s.Advance(b, Meta{}, 1) {
		t.Error("found the other key's entry")
	}
	s.Set(b, []byte("b"), Meta{})
	if value, _, _ := s.Get(b); string(value) != "b" || s.Stats().HotEntries != 1 {
		t.Errorf("got %q, with %+v", value, s.Stats())
	}
}

func TestAdvance(t *testing.T) {
	w, s := newWorld(1 << 20)
	checked := Meta{Created: 1}
	fill(s, 0, 2, 10, checked)
	fill(s, 2, 3, 10, Meta{Created: 2})
	w.kill(0)
	if !s.Advance(keyOf(0), checked, w.tick) {
		t.Error("did not advance the entry that was checked")
	}
	if s.Advance(keyOf(2), checked, w.tick) || s.Advance(keyOf(3), checked, w.tick) {
		t.Error("advanced an entry that was not checked")
	}
	want := Meta{Created: 1, Tick: w.tick}
	if s.Advance(keyOf(0), want, 0) {
		t.Error("lowered a tick")
	}
	fill(s, 10, 100, 1000, want) // enough for a sweep and a compaction
	if value, m, _ := s.Get(keyOf(0)); m != want || !bytes.Equal(value, valueOf(0, 10)) || held(s, 1, 3) != 0 {
		t.Errorf("the advanced entry has %+v, and %d dead ones remain", m, held(s, 1, 3))
	}
}

// The test deadlocks if Touch takes the store's lock.
func TestTouchDoesNotLockTheStore(t *testing.T) {
	_, s := newWorld(1 << 20)
	n := capacity(s, 1000)
	fill(s, 0, n, 1000, Meta{})
	s.mu.Lock()
	s.Touch(keyOf(0))
	s.mu.Unlock()
	fill(s, n, 2*n, 1000, Meta{})
	if touched, others := held(s, 0, 1), held(s, 1, 10); touched != 1 || others != 0 {
		t.Errorf("kept %d touched entries and %d others", touched, others)
	}
}

func TestBudgetTooSmallForAnything(t *testing.T) {
	for _, budget := range []int64{-1, 0, 1000} {
		if s := New(Options{Budget: budget}); s.Set(keyOf(0), nil, Meta{}) || s.MaxValue() != 0 {
			t.Errorf("budget %d: accepts a value", budget)
		}
	}
}

func TestReserveLeavesRoomForOneValue(t *testing.T) {
	_, s := newWorld(4 << 20)
	fill(s, 0, 1000, 10_000, Meta{})
	s.Reserve(8<<20, 100_000)
	if !s.Set(keyOf(0), valueOf(0, 100_000), Meta{}) || held(s, 0, 1000) != 1 {
		t.Errorf("the store holds %+v", s.Stats())
	}
}

func TestRefuseCold(t *testing.T) {
	s := New(Options{Budget: 1 << 20, RefuseCold: true})
	fill(s, 0, 3, 10, Meta{ColdAt: -1})
	fill(s, 3, 5, 10, Meta{})
	if got := s.Stats(); got.Refusals != 3 || got.ColdEntries != 0 || got.HotEntries != 2 {
		t.Errorf("stats are %+v", got)
	}
}

func TestClosedStoreMisses(t *testing.T) {
	_, s := newWorld(1 << 20)
	fill(s, 0, 1, 10, Meta{})
	s.Close()
	s.Close()
	s.Touch(keyOf(0))
	s.Delete(keyOf(0))
	if _, _, ok := s.Get(keyOf(0)); ok || s.Set(keyOf(1), nil, Meta{}) || held(s, 0, 2) != 0 || s.Stats() != (Stats{}) {
		t.Error("a closed store still holds something")
	}
}

func TestConcurrentUse(t *testing.T) {
	var clock atomic.Int64
	s := New(Options{
		Budget:  1 << 20,
		Now:     func() int64 { return clock.Add(1) },
		Dead:    func(m Meta) bool { return m.Created < clock.Load()-5000 },
		Changes: func() uint64 { return uint64(clock.Load()) },
	})
	var group sync.WaitGroup
	var hits atomic.Int64
	for seed := range uint64(4) {
		group.Go(func() {
			random := rand.New(rand.NewPCG(seed, 0))
			for range 4000 {
				i, now := random.IntN(500), clock.Load()
				if value, m, ok := s.Get(keyOf(i)); !ok {
					size := random.IntN(8000)
					s.Set(keyOf(i), valueOf(i, size), Meta{Created: now, Cost: int64(size), ColdAt: now + 900, Expires: now + 6000})
				} else if hits.Add(1); !bytes.Equal(value, valueOf(i, int(m.Cost))) {
					t.Errorf("wrong bytes under key %d", i)
				}
				s.Touch(keyOf(i + 1))
				s.Advance(keyOf(i), Meta{}, 1)
				s.Delete(keyOf(i * 20))
				s.Stats()
			}
		})
	}
	group.Wait()
	if hits.Load() == 0 {
		t.Error("no read was a hit")
	}
}
