package soak

import (
	"flag"
	"slices"
	"testing"
	"time"
)

const bound = 20 * time.Millisecond

func (s setup) rig(t *testing.T) *rig {
	t.Helper()
	return newRig(t, s, databases[s.driver](t), nil)
}

func TestLinearizable(t *testing.T) {
	for i, s := range setups(0) {
		t.Run(s.String(), func(t *testing.T) { s.rig(t).play(t, calm, uint64(i), 8) })
	}
}

func TestWithinMaxStaleness(t *testing.T) {
	for i, s := range []setup{{"pq", "database", bound}, {"pgx", "events", bound}, {"mysql", "triggers", bound}, {"sqlite", "etl", bound}} {
		t.Run(s.String(), func(t *testing.T) { s.rig(t).play(t, calm, uint64(i), 15) })
	}
}

var everySetup = flag.Bool("every", false, "TestFaults plays each fault on every setup that it suits, not on one")

func TestFaults(t *testing.T) {
	for i, f := range faults {
		suited := slices.DeleteFunc(setups(0), func(s setup) bool { return !f.suits(s) })
		for j, s := range suited {
			if *everySetup || j == i*5%len(suited) {
				t.Run(s.String()+"/"+f.name, func(t *testing.T) { s.rig(t).play(t, f, uint64(i), 4) })
			}
		}
	}
}

func TestRoundsBackToBack(t *testing.T) {
	r := setup{"mysql", "events", bound}.rig(t)
	for seed := range uint64(10) {
		r.play(t, calm, seed, 3)
	}
}

func TestSchemaChangesUnderShortDeadlines(t *testing.T) {
	f := fault{name: "schema changes under short deadlines", inject: migrateInAHurry}
	for i, s := range []setup{{"pq", "database", 0}, {"pgx", "triggers", 0}, {"mysql", "etl", 0}} {
		t.Run(s.String(), func(t *testing.T) { s.rig(t).play(t, f, uint64(i), 2) })
	}
}

func TestHitsBesideWrites(t *testing.T) {
	for i, s := range setups(0) {
		if besideWrites.suits(s) {
			t.Run(s.String(), func(t *testing.T) { s.rig(t).play(t, besideWrites, uint64(i), 2) })
		}
	}
}
