package freshsql

import (
	"context"
	"database/sql/driver"
	"strconv"
	"time"

	"github.com/freshsql/freshsql/invalidate"
	"github.com/freshsql/freshsql/keying"
	"github.com/freshsql/freshsql/parser"
	"github.com/freshsql/freshsql/tiered"
)

// A call is one use of a statement.
type call struct {
	text string
	args []driver.NamedValue
	// prepared is set if the caller prepared it. Drivers then use another
	// protocol, and may return other Go types.
	prepared bool
}

// A read is one call on its way through the cache: plan, key, look up, confirm,
// then replay or record.
type read struct {
	call
	callOptions
	start invalidate.Time
	plan  *plan
	// material is what the key is made of. It is valid until the session's next plan.
	material []byte
	// key is its hash, once the read has been looked up.
	key tiered.Key
	// waits counts the identical misses that it has waited for.
	waits int
	// private is set if the key is this connection's alone.
	private bool
	sharing sharing
}

// query answers from the cache, or else through send.
func (s *session) query(ctx context.Context, c call, send func(context.Context) (driver.Rows, error)) (driver.Rows, error) {
	r := read{call: c, callOptions: optionsOf(ctx), start: invalidate.Now()}
	s.begin(ctx, r.start)
	if r.bypass {
		if use, ok := ctx.Value(borrowKey{}).(func(*session)); ok {
			s.Own, s.Allowance = true, invalidate.Allowance{}
			defer func() { s.Own = false }()
			use(s)
			return noRows{}, nil
		}
	}
	hit, fill, why := s.lookUp(ctx, &r)
	s.shrink()
	var check *verification
	if hit != nil {
		if check = s.verification(&r, hit); check == nil {
			if s.dialect() == parser.MySQL {
				s.lastHit = c
			}
			s.countHit(&r, hit.Cost)
			s.cache.observers.tell(ctx, none, hit.Cost)
			return s.replay.start(hit.result), nil
		}
	}
	if r.plan.purge != nil {
		return s.purgeRows(ctx, r.plan.purge, c.args), nil
	}
	st := &stream{Context: ctx, session: s, call: c, fill: fill, check: check, why: why, counted: r.plan}
	defer st.abandonUnlessOpen()
	// The context may have ended during a question or a wait. Drivers that are handed
	// such a one report a bad connection, or make it one.
	if err := ctx.Err(); err != nil && why != cancelled && why != notARead && why != requested {
		s.countSent(r.plan, c.text, why, 0)
		s.cache.observers.tell(ctx, why, 0)
		return nil, err
	}
	if fill != nil && s.Identity.Pooled {
		if e, err := s.fillPooled(ctx, st, send); e != nil || err != nil {
			s.cache.observers.tell(ctx, why, 0)
			if err != nil {
				return nil, err
			}
			return s.replay.start(e.result), nil
		}
		*st = stream{Context: ctx, session: s, call: c, fill: st.fill, why: why, counted: r.plan}
	}
	rows, err := send(st)
	if !skips(err) {
		s.cache.observers.tell(ctx, why, 0)
	} else if check != nil {
		r.plan.verifyNext.Store(true)
	}
	return rows, err
}

// lookUp returns an entry to replay, or why there is none and perhaps a place for
// the result.
func (s *session) lookUp(ctx context.Context, r *read) (*entry, *fill, reason) {
	// Each new start follows a change of catalog or identity, or a wait.
	for range 4 + maxWaits + maxDetours {
		if why := s.admit(ctx, r); why != none {
			return nil, nil, why
		}
		e, why := s.cache.results.find(r)
		if e != nil {
			if why = s.confirm(ctx, r, &e.Meta); why == none {
				return e, nil, none
			}
		}
		if !s.basisHolds(r.plan) {
			continue
		}
		if why == watchFailed {
			return nil, nil, why
		}
		if refusal := s.admitFill(ctx, r); refusal != none {
			return nil, nil, refusal
		}
		if !s.basisHolds(r.plan) {
			continue
		}
		e, f := s.claim(ctx, r)
		if e != nil {
			return e, nil, none
		} else if f == nil {
			continue
		}
		if s.dropsForStoredClock(ctx, r, f) {
			return nil, nil, readsClock
		}
		if e, again := s.share(ctx, r, f); e != nil {
			return e, nil, none
		} else if !again {
			return nil, f, why
		}
	}
	return nil, nil, noCatalog
}

// admit plans the read and makes its key, or says why it bypasses the cache.
func (s *session) admit(ctx context.Context, r *read) reason {
	// A hook or wrapper may have chosen a tenant. A scope says which, without asking.
	if s.unseenChange && (r.scope == "" || s.Identity.Borrowed) && !s.changed && s.dialect() != parser.Generic {
		s.noteChange(opaquePlan)
	}
	st := s.statement(r.text, r.scope != "")
	r.plan = st.plan
	switch {
	case !st.query:
		return notARead
	case r.bypass || st.bypass:
		return requested
	case ctx.Err() != nil:
		return cancelled
	}
	r.maxAge = shortest(r.maxAge, st.maxAge)
	if s.Allowance != (invalidate.Allowance{}) {
		s.allow(ctx, r.start, r.plan.timing.cost())
	}
	if !s.free() || !s.basisHolds(r.plan) || r.plan.unknown || s.monitor.Watches.Has(invalidate.Triggers) {
		if why := s.replan(ctx, r); why != none {
			return why
		}
	}
	scope, flags := r.scope, byte(0)
	if r.private = s.keepsParsed(r.call) && s.parsed.isOutdated(r.plan); r.private {
		r.plan = s.statement(r.text, true).plan
		scope, flags = s.privateScope()+scope, privateKey
	}
	if why := s.refusal(r); why != none {
		return why
	}
	if s.mayHoldLock(ctx, r) {
		return holdsLock
	}
	if r.plan.state != nil {
		settings, why := s.settingsKey(ctx, r)
		if why != none {
			return why
		}
		scope = strconv.Quote(scope) + settings
	}
	if r.prepared {
		flags |= preparedKey
	}
	if r.maxAge > 0 {
		flags |= agedKey
	}
	var exact bool
	if s.buf, exact = keying.Append(s.buf[:0], r.plan.digest, s.identity, scope, flags, r.args); !exact {
		return oddArgument
	}
	r.material = s.buf
	return none
}

// Flags that keep keys apart.
const (
	preparedKey byte = 1 << iota
	agedKey
	privateKey
)

func (s *session) privateScope() string { return strconv.FormatUint(s.serial, 10) + " " }

// basisHolds reports whether the session is current, and p made for it as it is.
func (s *session) basisHolds(p *plan) bool {
	if s.changed || s.Outdated() {
		return false
	}
	c := s.Server.Catalog()
	return c != nil && c.Number == p.catalog && s.Coverage() == p.coverage
}

// replan asks the database whatever the plan is waiting for.
func (s *session) replan(ctx context.Context, r *read) reason {
	// Questions would change what the likes of found_rows() return.
	if r.plan.refusal == unstable {
		return unstable
	}
	if s.resolveTransaction(ctx); s.streams > 0 {
		return openRows
	} else if !s.free() {
		return inTransaction
	}
	for range 2 {
		current := s.refresh(ctx)
		switch {
		case !s.free():
			return inTransaction
		case !s.changed && s.hidden():
			return hiddenState
		case !current:
			return noCatalog
		}
		s.Survey(ctx, r.start)
		if r.plan = s.statement(r.text, r.scope != "").plan; !r.plan.unknown || !s.lookAgain(ctx, r.plan, r.start) {
			return none
		}
	}
	return noCatalog
}

func (s *session) refusal(r *read) reason {
	p := r.plan
	switch {
	case s.hidden():
		return hiddenState
	case s.dialect() == parser.Generic && !s.Known && r.scope == "" && p.agedRefusal == none:
		return untrustedDriver
	case p.extension && r.scope == "" && (s.named.unnamed || !s.Known || s.ResetHook):
		return hiddenState
	case r.maxAge > 0 && p.agedRefusal != none:
		return p.agedRefusal
	case r.maxAge == 0 && p.refusal != none:
		return p.refusal
	case len(r.args) < p.placeholders:
		return unboundPlaceholder
	case r.maxAge == 0 && p.backoff.paused(r.start):
		return churning
	}
	return none
}

func (s *session) watchesOf(r *read) invalidate.Set {
	if r.maxAge > 0 {
		return s.purgeWatches()
	}
	return r.plan.watches
}

// confirm brings the counters up to date, and judges the entry again.
func (s *session) confirm(ctx context.Context, r *read, e *tiered.Meta) reason {
	watches := s.watchesOf(r)
	if !s.Confirm(ctx, watches, r.start) {
		return watchFailed
	}
	why := s.cache.results.judge(r, e)
	if why == invalidated && watches.Has(invalidate.Database) && r.plan.backoff.strike(e.Created) {
		s.cache.warnOnce("backoff", "others write to this database so often that results die unused, so those are not cached; "+
			"cache_watch=triggers tells tables apart, and cache_max_staleness asks less often")
	}
	switch {
	case why != none:
		return why
	case !s.ConfirmSchema(ctx, r.start):
		return watchFailed
	case !s.basisHolds(r.plan):
		return invalidated
	}
	// A catalog that was read meanwhile has moved the epoch.
	if why = s.cache.results.judge(r, e); why == none {
		r.plan.backoff.hit()
	}
	return why
}

// admitFill makes the checks that only a miss needs: what is never stored cannot hit.
func (s *session) admitFill(ctx context.Context, r *read) reason {
	if r.maxAge == 0 && r.plan.clockArguments {
		for text := range keying.Texts(r.args) {
			if parser.NamesClock(s.dialect(), text) {
				return readsClock
			}
		}
	}
	if !s.Prime(ctx, s.watchesOf(r)) {
		return watchFailed
	}
	if s.cache.shared != nil {
		s.prepareSharing(ctx, r)
	}
	return none
}

// claim returns the result of an identical miss, or the place for the read's own.
// With neither, the read must start again.
func (s *session) claim(ctx context.Context, r *read) (*entry, *fill) {
	f := s.cache.results.newFill(r)
	if r.waits == maxWaits {
		return nil, f
	}
	fl := s.cache.flights.join(f)
	if fl == nil {
		// The last leader may have come and gone since the read looked.
		if meta, ok := s.cache.results.store.Peek(f.key); ok && s.cache.results.judge(r, &meta) == none {
			s.cache.flights.leave(f, false, nil)
			r.waits++
			return nil, nil
		}
		return nil, f
	}
	allowance, timing := s.waitAllowance(r), &r.plan.timing
	if timing.fruitless.Load() || invalidate.Time(fl.leader.meta.Created)+timing.cost()-invalidate.Now() > allowance.Left() {
		return nil, f
	}
	if r.waits++; s.confirm(ctx, r, &fl.leader.meta) != none {
		return nil, nil
	}
	e, runner := s.cache.flights.wait(ctx, fl, allowance)
	if runner {
		f.flight = fl
		return nil, f
	}
	if r.waits = maxWaits; e != nil && suitsCaller(&e.Meta) {
		return e, nil
	}
	return nil, nil
}

// waitAllowance bounds the wait for another's run of the query. The server's own
// timeout counts as a deadline, since a run that meets it leaves the waiter with nothing.
func (s *session) waitAllowance(r *read) invalidate.Allowance {
	if s.Identity.Timeout == 0 {
		return s.Allowance
	}
	return s.Allowance.Within(s.Identity.Timeout, r.start, r.plan.timing.cost())
}

// expiry returns when the result of a query sent at created expires, or zero.
func (r *read) expiry(created time.Duration) int64 {
	if life := shortest(r.plan.ttl, r.maxAge); life > 0 && created+life > created {
		return int64(created + life)
	}
	return 0
}
