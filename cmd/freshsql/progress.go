package main

import (
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

var progressInterval = 2 * time.Second

// A progress says now and then how far the work has come.
type progress struct {
	at   atomic.Int64
	stop func()
}

func startProgress(w io.Writer, doing string, total int) *progress {
	ticker, done := time.NewTicker(progressInterval), make(chan struct{})
	var running sync.WaitGroup
	p := &progress{stop: func() {
		ticker.Stop()
		close(done)
		running.Wait()
	}}
	running.Go(func() {
		for {
			select {
			case <-ticker.C:
				fmt.Fprintf(w, "freshsql: %s statement %d of %d\n", doing, p.at.Load(), total)
			case <-done:
				return
			}
		}
	})
	return p
}
