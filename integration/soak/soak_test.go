package soak

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/freshsql/freshsql/internal/testdb"
)

var (
	soakTime = flag.Duration("soak", 0, "how long TestSoak runs")
	soakSeed = flag.Uint64("soak.seed", 0, "the seed of TestSoak, or 0 for a new one")
)

// What five minutes must reach.
const (
	fullSoak    = 5 * time.Minute
	leastReads  = 1_000_000
	leastFaults = 100
)

// TestSoak mixes the other tests, on caches that live through fault after fault.
func TestSoak(t *testing.T) {
	if *soakTime <= 0 {
		t.Skip("run `make soak`")
	}
	testdb.NeedServers(t)
	seed := *soakSeed
	if seed == 0 {
		seed = rand.Uint64()
	}
	fmt.Printf("soak: %v with seed %d\n", *soakTime, seed)
	defer summarize(t)
	s := soak{t: t, rng: rand.New(rand.NewPCG(seed, 0)), rigs: map[setup]*rig{}}
	all := slices.Concat(setups(0), setups(0), setups(bound))
	for turn, end := 0, time.Now().Add(*soakTime); time.Now().Before(end); turn++ {
		switch {
		case turn%150 == 20:
			on := setup{driver: pick(s.rng, []string{"pq", "pgx"}), watch: pick(s.rng, []string{"database", "triggers", "etl", "events"})}
			s.subtest("standby/"+on.String(), func(t *testing.T) { playStandby(t, on, s.rng.Uint64()) })
		case turn%150 == 60:
			s.subtest("binary log", func(t *testing.T) { playBinaryLog(t, s.rng.IntN(2) == 0, s.rng.Uint64()) })
		case turn%32 == 10:
			on, f := pick(s.rng, crowdSetups), redisFaults[turn/32%len(redisFaults)]
			s.subtest("redis/"+on.String()+"/"+f.name, func(t *testing.T) { playRedis(t, on, f) })
		case turn%8 == 7:
			on, seed := pick(s.rng, setups(0)), strconv.FormatUint(s.rng.Uint64(), 10)
			must(t, flag.Set("rapid.seed", seed))
			s.subtest("differential/"+on.String(), on.differential)
		default:
			s.playOn(pick(s.rng, all))
		}
	}
	// Those that have waited out their last fault must hit again.
	for _, r := range s.rigs {
		if !r.lingersUntil.IsZero() && time.Now().After(r.lingersUntil) {
			r.play(t, calm, s.rng.Uint64(), 3)
		}
	}
}

type soak struct {
	t    *testing.T
	rng  *rand.Rand
	rigs map[setup]*rig
}

// subtest counts a failure as a violation, if the test has not counted its own.
func (s soak) subtest(name string, test func(*testing.T)) {
	before := totals.violations.Load()
	if !s.t.Run(name, test) {
		totals.violations.CompareAndSwap(before, before+1)
	}
}

func (s soak) playOn(on setup) {
	r := s.rigs[on]
	if r == nil {
		r = on.rig(s.t)
		s.rigs[on] = r
	}
	f := pick(s.rng, slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return !f.suits(on) }))
	switch {
	case time.Now().Before(r.lingersUntil):
		return // tables in flight have no hits to test
	case !r.lingersUntil.IsZero(), s.rng.IntN(4) == 0:
		f, r.lingersUntil = calm, time.Time{}
	}
	r.play(s.t, f, s.rng.Uint64(), 10)
	// There are more rigs than a server has room for the connections of.
	r.closeIdleConnections(2)
}

func summarize(t *testing.T) {
	share := float64(*soakTime) / float64(fullSoak)
	reads, hits, faults := totals.reads.Load(), totals.hits.Load(), totals.faults.Load()
	if t.Failed() {
		totals.violations.CompareAndSwap(0, 1)
	}
	if float64(reads) < share*leastReads || hits*3 < reads || float64(faults) < share*leastFaults {
		t.Errorf("too little was tested: want %.0f reads, a third of them hits, and %.0f faults", share*leastReads, share*leastFaults)
	}
	fmt.Printf("soak: %d operations, %d reads, %d hits, %d faults, %d violations\n",
		totals.operations.Load(), reads, hits, faults, totals.violations.Load())
}
