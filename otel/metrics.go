package otel

import (
	"context"
	"errors"
	"slices"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/freshsql/freshsql"
)

const (
	tierKey  attribute.Key = "freshsql.tier"
	causeKey attribute.Key = "freshsql.cause"
	watchKey attribute.Key = "freshsql.watch"
)

// instruments have attributes from fixed sets only: no table, no statement.
type instruments struct {
	queries, invalidations, evictions, refusals metric.Int64Observable
	verified, mismatches, questions, failing    metric.Int64Observable
	usage, limit, entries, sharedHits           metric.Int64Observable
	saved                                       metric.Float64Observable
}

// A builder makes instruments, and keeps them and their errors.
type builder struct {
	meter metric.Meter
	made  []metric.Observable
	err   error
}

func (m *builder) keep(instrument metric.Observable, err error) {
	m.made, m.err = append(m.made, instrument), errors.Join(m.err, err)
}

func (m *builder) counter(name, unit, description string) metric.Int64Observable {
	c, err := m.meter.Int64ObservableCounter(name, metric.WithUnit(unit), metric.WithDescription(description))
	m.keep(c, err)
	return c
}

func (m *builder) upDownCounter(name, unit, description string) metric.Int64Observable {
	c, err := m.meter.Int64ObservableUpDownCounter(name, metric.WithUnit(unit), metric.WithDescription(description))
	m.keep(c, err)
	return c
}

func (m *builder) seconds(name, description string) metric.Float64Observable {
	c, err := m.meter.Float64ObservableCounter(name, metric.WithUnit("s"), metric.WithDescription(description))
	m.keep(c, err)
	return c
}

func register(meter metric.Meter, cache *freshsql.Cache, common []attribute.KeyValue) (metric.Registration, error) {
	m := builder{meter: meter}
	in := instruments{
		queries:       m.counter("freshsql.queries", "{query}", "Queries, by outcome and reason."),
		sharedHits:    m.counter("freshsql.shared_hits", "{query}", "Hits that came from Redis."),
		saved:         m.seconds("freshsql.time_saved", "How long the hits' queries took when they last ran."),
		invalidations: m.counter("freshsql.invalidations", "{invalidation}", "Drops of a table's results, by cause."),
		evictions:     m.counter("freshsql.evictions", "{entry}", "Valid entries that made room for others."),
		refusals:      m.counter("freshsql.refusals", "{entry}", "Results that were given no room."),
		verified:      m.counter("freshsql.verified", "{query}", "Hits that were compared with the database."),
		mismatches:    m.counter("freshsql.mismatches", "{query}", "Verified hits that were wrong."),
		questions:     m.counter("freshsql.watch.questions", "{question}", "Questions that a watch asked."),
		failing:       m.upDownCounter("freshsql.watch.failing", "{watch}", "1 if a watch's last question failed."),
		usage:         m.upDownCounter("freshsql.memory.usage", "By", "Memory in use, by tier."),
		limit:         m.upDownCounter("freshsql.memory.limit", "By", "The memory budget, cache_size."),
		entries:       m.upDownCounter("freshsql.entries", "{entry}", "Stored results that may still be valid, by tier."),
	}
	if m.err != nil {
		return nil, m.err
	}
	return meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		in.observe(collection{o, common}, cache.Stats())
		return nil
	}, m.made...)
}

// A collection is one reading of the metrics.
type collection struct {
	metric.Observer
	common []attribute.KeyValue
}

func (c collection) put(instrument metric.Int64Observable, n int64, own ...attribute.KeyValue) {
	c.ObserveInt64(instrument, n, metric.WithAttributes(slices.Concat(c.common, own)...))
}

func (in *instruments) observe(c collection, s freshsql.Stats) {
	c.put(in.queries, s.Hits, outcomeKey.String("hit"))
	for outcome, reasons := range map[string]map[string]int64{"miss": s.MissesByReason, "bypass": s.BypassesByReason} {
		for reason, n := range reasons {
			c.put(in.queries, n, outcomeKey.String(outcome), reasonKey.String(reason))
		}
	}
	c.ObserveFloat64(in.saved, s.TimeSaved.Seconds(), metric.WithAttributes(c.common...))
	c.put(in.sharedHits, s.SharedHits)
	c.put(in.verified, s.Verified)
	c.put(in.mismatches, s.Mismatches)
	in.observeMemory(c, s)
	in.observeChanges(c, s)
}

func (in *instruments) observeMemory(c collection, s freshsql.Stats) {
	for tier, n := range map[string]int64{"hot": s.HotBytes, "cold": s.ColdBytes, "front": s.FrontBytes, "plan": s.PlanBytes} {
		c.put(in.usage, n, tierKey.String(tier))
	}
	c.put(in.limit, s.Size)
	c.put(in.entries, s.HotEntries, tierKey.String("hot"))
	c.put(in.entries, s.ColdEntries, tierKey.String("cold"))
	c.put(in.evictions, s.Evictions)
	c.put(in.refusals, s.Refusals)
}

func (in *instruments) observeChanges(c collection, s freshsql.Stats) {
	byCause := map[string]int64{}
	for _, drop := range s.Invalidations {
		byCause[drop.Cause] += drop.Count
	}
	for cause, n := range byCause {
		c.put(in.invalidations, n, causeKey.String(cause))
	}
	for _, w := range s.Watches {
		var failing int64
		if w.FailedAt.After(w.AnsweredAt) {
			failing = 1
		}
		c.put(in.questions, w.Questions, watchKey.String(w.Name))
		c.put(in.failing, failing, watchKey.String(w.Name))
	}
}
