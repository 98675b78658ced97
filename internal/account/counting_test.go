package account

import (
	"testing"
	"time"
)

func TestCountingLastsWhileReadsPay(t *testing.T) {
	var c Counting
	c.Measure(100 * us)
	c.Measure(time.Second) // an outlier
	for _, phase := range []struct {
		query time.Duration
		want  int
	}{{100 * us, 0}, {100 * time.Millisecond, 50}, {time.Millisecond, 0}} {
		counted := 0
		for range 20 {
			c.Earn(phase.query)
			counted = 0
			for range 50 {
				if c.Afford(3) {
					counted++
				}
			}
		}
		if counted != phase.want {
			t.Errorf("beside a read of %v, %d of 50 commits were counted, want %d", phase.query, counted, phase.want)
		}
	}
}
