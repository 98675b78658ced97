package plan

import "testing"

func TestBackoffCountsAnEntryOnce(t *testing.T) {
	var b Backoff
	for created := range int64(backoffStrikes) {
		if began := b.Strike(created + 1); began != (created == backoffStrikes-1) || b.Strike(created+1) {
			t.Fatalf("entry %d began a pause: %t", created+1, began)
		}
	}
	if b.Strike(100) || !b.Strike(101) {
		t.Error("the second strike after a pause should begin the next")
	}
}
