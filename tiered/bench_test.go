package tiered

import (
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/allegro/bigcache/v3"
)

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// BenchmarkFlood reports the most live heap, as a share of the budget, while
// values of each size in turn flood the store. Size -1 is the largest allowed.
func BenchmarkFlood(b *testing.B) {
	floods := []struct {
		name  string
		sizes []int
	}{{"tiny", []int{8}}, {"huge", []int{-1}}, {"mixed", []int{8, -1, 8, 10_000, 300, -1}}}
	for _, budget := range []int64{800 << 10, 32 << 20} {
		for _, f := range floods {
			b.Run(fmt.Sprintf("%dKiB/%s", budget>>10, f.name), func(b *testing.B) {
				for b.Loop() {
					b.ReportMetric(float64(peakHeap(budget, f.sizes))/float64(budget), "heap/budget")
				}
			})
		}
	}
}

func peakHeap(budget int64, sizes []int) (peak int64) {
	before, key := liveHeap(), 0
	_, s := newWorld(budget)
	for _, size := range sizes {
		if size < 0 {
			size = s.MaxValue()
		}
		for range 12 {
			for range int(budget)/(size+250)/4 + 1 {
				key++
				s.Set(keyOf(key), valueOf(key, size), Meta{Expires: 9, ColdAt: 9})
				s.Touch(keyOf(key - key%5))
			}
			peak = max(peak, liveHeap()-before)
		}
	}
	runtime.KeepAlive(s)
	return peak
}

func BenchmarkEmpty(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		New(Options{Budget: 16 << 30})
	}
}

// BenchmarkGC compares a collection at a million entries with one at 100,000.
// It uses one thread: a collection this short is otherwise mostly the wait for another.
func BenchmarkGC(b *testing.B) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	median := func() float64 {
		times := make([]float64, 201)
		for i := range times {
			start := time.Now()
			runtime.GC()
			times[i] = float64(time.Since(start).Microseconds())
		}
		slices.Sort(times)
		return times[len(times)/2]
	}
	for b.Loop() {
		_, s := newWorld(1 << 30)
		fill(s, 0, 100_000, 100, Meta{})
		few := median()
		fill(s, 100_000, 1_000_000, 100, Meta{})
		many := median()
		b.ReportMetric(few, "µs@100k")
		b.ReportMetric(many, "µs@1M")
		b.ReportMetric(many/few, "ratio")
		s.Close()
	}
}

func check(b *testing.B, err error) {
	if err != nil {
		b.Helper()
		b.Fatal(err)
	}
}

func newBigcache(b *testing.B, mebibytes int) *bigcache.BigCache {
	b.Helper()
	cache, err := bigcache.New(b.Context(), bigcache.Config{Shards: 1, LifeWindow: time.Hour, MaxEntrySize: 500, HardMaxCacheSize: mebibytes})
	check(b, err)
	return cache
}

// zipfTrace draws from n keys, the i-th with weight 1/i^skew.
func zipfTrace(n, length int, skew float64) []Key {
	sums, sum := make([]float64, n), 0.0
	for i := range sums {
		sum += math.Pow(float64(i+1), -skew)
		sums[i] = sum
	}
	random, trace := rand.New(rand.NewPCG(1, 0)), make([]Key, length)
	for i := range trace {
		rank, _ := slices.BinarySearch(sums, random.Float64()*sum)
		trace[i] = keyOf(rank)
	}
	return trace
}

// hitRate replays a trace, and returns the percentage of hits in its second half.
func hitRate(trace []Key, hit func(Key) bool) float64 {
	hits := 0
	for i, key := range trace {
		if hit(key) && i >= len(trace)/2 {
			hits++
		}
	}
	return 200 * float64(hits) / float64(len(trace))
}

// BenchmarkZipf gives the store 13/16 of the memory, as the whole cache does,
// and bare bigcache all of it for its ring, with its map for free.
func BenchmarkZipf(b *testing.B) {
	const mebibytes = 4
	for _, size := range []int{200, 1000, 10_000} {
		for _, skew := range []float64{0.8, 1, 1.2} {
			b.Run(fmt.Sprintf("%dB/skew%v", size, skew), func(b *testing.B) {
				keys := 20 * mebibytes << 20 / size
				trace, value := zipfTrace(keys, max(2*keys, 100_000), skew), valueOf(0, size)
				for b.Loop() {
					s, bare := New(Options{Budget: mebibytes << 20 * 13 / 16}), newBigcache(b, mebibytes)
					b.ReportMetric(hitRate(trace, func(key Key) bool {
						_, _, ok := s.Get(key)
						if !ok {
							s.Set(key, value, Meta{})
						}
						return ok
					}), "store-hit%")
					b.ReportMetric(hitRate(trace, func(key Key) bool {
						_, err := bare.Get(string(key[:]))
						if err != nil {
							check(b, bare.Set(string(key[:]), value))
						}
						return err == nil
					}), "bigcache-hit%")
				}
			})
		}
	}
}

// BenchmarkSet stores 100-byte values in a full store. The time includes
// hashing a key.
func BenchmarkSet(b *testing.B) {
	regimes := []struct {
		name string
		set  func(w *world, s *Store, i, n int)
	}{
		{"new", func(_ *world, s *Store, i, _ int) { fill(s, i, i+1, 100, Meta{}) }},
		{"deadlines", func(_ *world, s *Store, i, _ int) { fill(s, i, i+1, 100, Meta{Expires: int64(i), ColdAt: int64(i)}) }},
		{"replace", func(_ *world, s *Store, _, n int) { s.Set(keyOf(rand.IntN(n)), valueOf(0, 100), Meta{}) }},
		{"cold", func(_ *world, s *Store, i, _ int) { fill(s, i, i+1, 100, Meta{ColdAt: -1}) }},
		{"changing", func(w *world, s *Store, i, _ int) { w.kill(1); fill(s, i, i+1, 100, Meta{}) }},
	}
	for _, mebibytes := range []int{2, 52, 280} {
		for _, regime := range regimes {
			b.Run(fmt.Sprintf("%dMiB/%s", mebibytes, regime.name), func(b *testing.B) {
				w, s := newWorld(int64(mebibytes) << 20)
				n := capacity(s, 100)
				fill(s, 0, n, 100, Meta{})
				for i := n; b.Loop(); i++ {
					regime.set(w, s, i, n)
				}
			})
		}
	}
	b.Run("bigcache", func(b *testing.B) {
		bare := newBigcache(b, 52)
		for i := 0; b.Loop(); i++ {
			key := keyOf(i)
			check(b, bare.Set(string(key[:]), valueOf(i, 100)))
		}
	})
}

func BenchmarkGet(b *testing.B) {
	for _, size := range []int{100, 10_000} {
		s, bare, key := New(Options{Budget: 52 << 20}), newBigcache(b, 52), keyOf(0)
		fill(s, 0, 1000, size, Meta{})
		check(b, bare.Set(string(key[:]), valueOf(0, size)))
		b.Run(fmt.Sprintf("%dB/store", size), func(b *testing.B) {
			for b.Loop() {
				s.Get(key)
			}
		})
		b.Run(fmt.Sprintf("%dB/bigcache", size), func(b *testing.B) {
			for b.Loop() {
				_, err := bare.Get(string(key[:]))
				check(b, err)
			}
		})
	}
}
