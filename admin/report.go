package admin

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/freshsql/freshsql"
)

// A report is all that the page shows.
type report struct {
	freshsql.Stats
	// Server tells the processes behind a load balancer apart.
	Server string `json:"server"`
	// Recent counts the queries of the last ten seconds.
	Recent  counts        `json:"recent"`
	Reasons []reason      `json:"reasons"`
	History []period      `json:"history"`
	Step    time.Duration `json:"history_step_ns"`
}

type reason struct {
	Name   string `json:"name"`
	Kind   string `json:"kind"`
	Count  int64  `json:"count"`
	Why    string `json:"why"`
	Remedy string `json:"remedy"`
}

var server = sync.OnceValue(func() string {
	host, _ := os.Hostname() // the process is still named without it
	return fmt.Sprintf("%s, process %d", cmp.Or(host, "this host"), os.Getpid())
})

func (h *handler) report() report {
	r := report{Stats: h.cache.Stats(), Server: server()}
	h.history.sample(time.Now(), counts{r.Hits, r.Misses, r.Bypasses})
	r.History, r.Step, r.Recent = h.history.list()
	r.Reasons = nonNil(append(describeReasons("miss", r.MissesByReason), describeReasons("bypass", r.BypassesByReason)...))
	slices.SortFunc(r.Reasons, func(a, b reason) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Name, b.Name))
	})
	r.Invalidations, r.Watches, r.Statements = nonNil(r.Invalidations), nonNil(r.Watches), nonNil(r.Statements)
	return r
}

func describeReasons(kind string, counts map[string]int64) (list []reason) {
	for name, count := range counts {
		why, remedy := freshsql.DescribeReason(name)
		list = append(list, reason{name, kind, count, why, remedy})
	}
	return list
}

// nonNil makes an empty list [] in JSON, where scripts would trip over null.
func nonNil[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}
