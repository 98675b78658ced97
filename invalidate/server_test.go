package invalidate

import (
	"testing"
	"time"
)

// The clock starts with the process, so a second ago can be before it.
func TestNobodyWroteBeforeTheProcessBegan(t *testing.T) {
	if new(Server).OthersWroteSince(-time.Second) {
		t.Error("a server that has seen no write blames others")
	}
}
