// Package tuning holds the few settings that tests change. Nothing else may change them.
package tuning

import (
	"sync/atomic"
	"time"
)

var (
	// ColdPatience is how long a statement that has never run may take before it is sent again.
	ColdPatience = 500 * time.Millisecond
	// LingerTime is how long tables stay in flight after a write whose outcome is
	// unknown, unless the process that was sent it is seen to have ended.
	LingerTime = 30 * time.Second
	// NoAccounts keeps statements from stepping aside, which on a busy machine is a matter of chance.
	NoAccounts atomic.Bool
	// Clock may hold a function that turns the time since the program began into the cache's time.
	Clock atomic.Pointer[func(elapsed time.Duration) time.Duration]
)
