package freshsql

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/codec"
	"github.com/freshsql/freshsql/internal/footprint"
	"github.com/freshsql/freshsql/internal/plan"
	"github.com/freshsql/freshsql/internal/reason"
	"github.com/freshsql/freshsql/internal/results"
	"github.com/freshsql/freshsql/internal/stats"
	"github.com/freshsql/freshsql/internal/verify"
	"github.com/freshsql/freshsql/parser"
)

// A verification is a hit that runs on the database all the same.
type verification struct {
	read
	entry    *results.Entry
	recorder codec.Recorder
}

// verification returns nil for all but the share of hits that cache_verify names.
// A result under MaxAge is allowed to differ, so it is never among them.
func (r *read) verification(hit *results.Entry) *verification {
	share := r.cache.config.Verify
	if share == 0 || r.MaxAge > 0 || !r.Plan.History.VerifyNext.Swap(false) && rand.Float64() >= share {
		return nil
	}
	v := &verification{read: *r, entry: hit}
	v.request.Material = slices.Clone(r.request.Material)
	// The caller may change its arguments once Query has returned.
	v.request.Session = fixedFootprints(r.session.Footprints(r.request.Call, r.Plan, r.request.Loose))
	return v
}

type fixedFootprints []footprint.Footprint

func (f fixedFootprints) Footprints(plan.Call, *plan.Plan, bool) []footprint.Footprint { return f }

// conclude is called once the database's rows are closed.
func (v *verification) conclude(ctx context.Context) {
	c, s := v.cache, v.session
	verdict := verify.Wrong // the stored result was within the limit
	if !errors.Is(v.recorder.Err(), codec.ErrTooLarge) {
		fresh, err := codec.Decode(v.recorder.Bytes())
		if err != nil {
			return
		}
		verdict = verify.Compare(v.entry.Result, fresh, func() parser.Order {
			return parser.OrderOf(v.Text, s.Conn.Identity.Syntax, fresh.Columns())
		})
	}
	blamed := verdict == verify.Wrong && v.stillValid(ctx)
	if verdict != verify.Alike {
		c.results.Delete(&v.request)
	}
	if c.stats.Verified(s.Serial, blamed); !blamed {
		return
	}
	if peers := c.counters.Peers; peers != nil {
		c.counters.PurgeStatement(v.Plan.Hash) // or the next read would get it from them again
		_ = peers.Send(s.Conn.Allowance)       // Stats shows a failure
	}
	c.log.ErrorContext(ctx, "freshsql: cache_verify found a cached result that differs from the database's, and dropped it",
		"statement", stats.Presentable(s.Redact(v.Text), stats.MaxText), "age", v.Start-clock.Time(v.entry.Created))
}

// stillValid reports whether the cache has no news of a change, even after asking
// anew. The answers that allowed the hit would not do:
//
//  1. reader: confirms the entry
//  2. writer: commits
//  3. reader: gets the new row from the database, and blames the entry
//
// TestVerifyExcusesConcurrentWrites forces that order.
func (v *verification) stillValid(ctx context.Context) bool {
	s := v.session
	s.Conn.Allowance = s.Conn.Allowance.Renewed()
	return v.request.Window.Holds() && s.CanAsk() && s.Conn.SyncAfter(ctx, v.Plan.Watches, clock.Now()) && s.Conn.CheckSchema(ctx, clock.Now()) &&
		s.PlanIsCurrent(v.Plan) && v.cache.results.Judge(&v.request, v.entry) == reason.None
}
