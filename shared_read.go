package freshsql

import (
	"context"
	"time"

	"github.com/freshsql/freshsql/internal/codec"
	"github.com/freshsql/freshsql/internal/shared"
	"github.com/freshsql/freshsql/invalidate"
	"github.com/freshsql/freshsql/tiered"
)

const (
	// maxDetours is how often the shared tier may make a read start again.
	maxDetours = 2
	// maxRivals is how many other servers' entries a read follows or replaces
	// before it goes alone.
	maxRivals = 32
)

// A sharing is a read's state in the shared tier.
type sharing struct {
	// key is "" if the read does not use the tier.
	key     string
	detours int
	reasked bool
	// awaited is set if the result is that of a lease which the read waited for. As
	// with an identical miss here, later writes do not spoil that.
	awaited bool
}

// prepareSharing confirms the watches as a hit would. It comes before the read takes
// its tick, since their answers may move counters.
func (s *session) prepareSharing(ctx context.Context, r *read) {
	r.sharing.key = ""
	if s.cache.shared.resting() || r.sharing.detours == maxDetours {
		return
	}
	key := s.sharedKey(ctx, r)
	if key != "" && s.InFleet(ctx, r.start) && s.Confirm(ctx, s.watchesOf(r), r.start) && s.ConfirmSchema(ctx, r.start) {
		r.sharing.key = key
	}
}

// share returns another server's result, or else tries to give f a lease. If it
// sets again, counters have moved and the read must start anew.
func (s *session) share(ctx context.Context, r *read, f *fill) (hit *entry, again bool) {
	if r.sharing.key == "" || !f.alive() {
		return nil, false
	}
	again = true // stays if a driver panics
	defer func() {
		if hit != nil || again {
			s.cache.flights.leave(f, false, nil)
		}
	}()
	hit = s.fetch(ctx, r, f)
	if f.lease == nil && !r.sharing.awaited && (!f.alive() || !s.basisHolds(r.plan)) {
		r.sharing.detours++
		return nil, true
	}
	if hit != nil {
		s.cache.shared.hits.Add(1)
	}
	return hit, false
}

func (s *session) fetch(ctx context.Context, r *read, f *fill) *entry {
	proof := s.Proof(invalidate.Subject{Group: r.plan.group, Watches: s.watchesOf(r), Statement: r.plan.hash, Aged: r.maxAge > 0})
	if proof == nil {
		return nil
	}
	l := newLease(s.cache.shared, r.sharing.key, proof.Evidence, f, s.waitAllowance(r))
	held, _ := l.take(nil)
	var awaited uint64
	for rivals := 0; held != nil && rivals < maxRivals; rivals++ {
		theirs, err := shared.Decode(l.key, held.Value)
		if err != nil {
			held, _ = l.take(held.Value)
			continue
		}
		followed := theirs.Token == awaited && theirs.Kind == shared.Result
		switch age := theirs.Age(held.Left); {
		case r.outlived(age):
		case !followed && !proof.Accepts(&theirs.Evidence):
			if !proof.Compares(&theirs.Evidence) {
				s.reask(ctx, r, f, age)
			}
			if !f.alive() {
				return nil
			}
		case theirs.Kind == shared.Refusal:
			l.follow(held.Value)
			return nil
		case theirs.Kind == shared.Result:
			if e := f.adopt(r, theirs, age); e != nil {
				r.sharing.awaited = followed
				return e
			}
		case held.Left >= 0 && held.Left <= leaseLife:
			if !f.alive() {
				return nil
			}
			if next := l.await(ctx, held, age); next != held {
				held, awaited = next, theirs.Token
				continue
			}
		}
		held, _ = l.take(held.Value)
	}
	return nil
}

// outlived reports whether a result of that age has expired for this read.
func (r *read) outlived(age time.Duration) bool {
	life := shortest(r.plan.ttl, r.maxAge)
	return life > 0 && age >= life
}

// reask brings the answers up to date, in case they are merely older than an entry's.
// When that does not help it pauses, or busy tables would be polled on every miss.
func (s *session) reask(ctx context.Context, r *read, f *fill, age time.Duration) {
	t, staleness := s.cache.shared, s.monitor.MaxStaleness
	if age > max(staleness, invalidate.SchemaInterval) || int64(r.start) < t.calmUntil.Load() {
		return
	}
	if !r.sharing.reasked {
		r.sharing.reasked = true
		if s.Confirm(ctx, s.watchesOf(r), r.start+staleness) && s.Check(ctx, r.start) && !f.alive() {
			return
		}
	}
	t.calmUntil.Store(int64(r.start + max(staleness, time.Second)))
}

// adopt makes another server's result a local one, with the life that it has left.
func (f *fill) adopt(r *read, theirs *shared.Entry, age time.Duration) *entry {
	result, err := codec.Decode(theirs.Rows)
	if err != nil {
		return nil
	}
	meta := f.meta
	created := invalidate.Now() - age
	meta.Created, meta.Expires = int64(created), r.expiry(created)
	if meta.Cost = int64(theirs.Cost); len(theirs.Rows) <= f.results.limit {
		f.put(theirs.Rows, &meta)
	}
	return &entry{Meta: meta, key: f.key, result: result}
}

// publish gives the other servers a result that has just been stored here.
func (s *session) publish(ctx context.Context, f *fill, rows []byte, meta *tiered.Meta) {
	t, now := s.cache.shared, int64(invalidate.Now())
	life, coldAt := t.HotLife, meta.ColdAt
	if coldAt != 0 {
		if coldAt <= now && s.cache.config.Cold == coldRefuse {
			return
		}
		life = min(life, min(time.Duration(max(coldAt-now, 0)), life)+t.ColdLife)
	}
	if meta.Expires != 0 {
		life = min(life, time.Duration(meta.Expires-now))
	}
	steady := false
	s.Allowance = s.Allowance.Renewed()
	s.briefly(ctx, func(ctx context.Context) { steady = s.Steady(ctx) })
	if life <= 0 || !steady || !f.plan.group.Unpurged(meta.Tick) {
		return
	}
	if !f.alive() {
		life = min(life, leaseLife) // only those who waited for it will accept it
	}
	f.lease.publish(rows, time.Duration(meta.Cost), life)
}
