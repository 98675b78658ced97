package reason

import "testing"

func TestEveryReasonHasWords(t *testing.T) {
	for r := None + 1; r < Count; r++ {
		if why, remedy := Describe(r.String()); why == "" || remedy == "" {
			t.Errorf("reason %d, %q, lacks its words", r, r)
		}
	}
}
