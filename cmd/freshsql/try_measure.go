package main

import (
	"cmp"
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/freshsql/freshsql"
)

// runAll runs the reads that have all their values.
func (p *pools) runAll(cmd *cobra.Command, trials []*trial, timeout time.Duration) {
	progress := startProgress(cmd.ErrOrStderr(), "running", len(trials))
	defer progress.stop()
	for _, t := range trials {
		switch progress.at.Add(1); {
		case !t.ReadOnly, t.unbound:
		case cmd.Context().Err() != nil:
			t.Note = "not run: interrupted"
		default:
			t.Note = ""
			if err := p.run(cmd.Context(), t, timeout); err != nil {
				t.Error = err.Error()
			}
		}
	}
}

func (p *pools) run(ctx context.Context, t *trial, timeout time.Duration) error {
	if err := p.runReadOnly(ctx, t.source, timeout); err != nil {
		return err
	}
	if _, err := fetch(ctx, p.cached, t.source, timeout); err != nil {
		return err
	}
	return p.measure(ctx, t, timeout)
}

// runReadOnly lets the database refuse a write that the catalog did not show, as in a
// function that is wrongly declared pure. It also warms the database's own caches.
func (p *pools) runReadOnly(ctx context.Context, query string, timeout time.Duration) error {
	tx, err := p.bare.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // nothing was written
	_, err = fetch(ctx, tx, query, timeout)
	return err
}

// measure takes the two pools in turn, so that both meet the same load.
func (p *pools) measure(ctx context.Context, t *trial, timeout time.Duration) error {
	const rounds, enough = 9, time.Second
	before, began := p.cache.Stats(), time.Now()
	var bareTimes, cachedTimes []time.Duration
	var bare, cached digest
	for len(bareTimes) == 0 || len(bareTimes) < rounds && time.Since(began) < enough {
		var err error
		if bare, err = fetch(ctx, p.bare, t.source, timeout); err != nil {
			return err
		}
		if cached, err = fetch(ctx, p.cached, t.source, timeout); err != nil {
			return err
		}
		bareTimes, cachedTimes = append(bareTimes, bare.took), append(cachedTimes, cached.took)
	}
	after := p.cache.Stats()
	t.Ran, t.Hit, t.Rows, t.Equal = true, after.Hits > before.Hits, bare.rows, bare.compare(cached)
	t.Bare, t.Cached = median(bareTimes), median(cachedTimes)
	if t.Cacheable && !t.Hit {
		why, remedy := freshsql.DescribeReason(cmp.Or(mostIncreased(before.BypassesByReason, after.BypassesByReason), mostIncreased(before.MissesByReason, after.MissesByReason)))
		t.Note, t.Remedy = "no hit: "+why, remedy
	}
	return nil
}

// mostIncreased returns the reason whose count rose most.
func mostIncreased(before, after map[string]int64) (reason string) {
	var most int64
	for name, n := range after {
		if n-before[name] > most {
			most, reason = n-before[name], name
		}
	}
	return reason
}

func median(times []time.Duration) time.Duration {
	slices.Sort(times)
	return times[len(times)/2]
}
