package windows

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
)

var (
	seed  = flag.Uint64("seed", 0, "the seed of TestMovingWindowsAgree (default a random one)")
	moves = flag.Int("moves", 100, "how often each of its windows moves")
)

// A walk is a window that moves at random over a table, around a change of daylight saving.
type walk struct {
	*rig.Rig
	*rand.Rand
	zone   *time.Location
	change time.Time
	rows   []time.Time
	at     time.Time
}

var columnTypes = map[string]string{
	"postgres": "zoned timestamptz, local timestamp(0), day date",
	"mysql":    "zoned timestamp(3) null, local datetime, day date",
	"sqlite":   "zoned text, local datetime, day date",
}

func TestMovingWindowsAgree(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		s := *seed
		if s == 0 {
			s = rand.Uint64()
		}
		t.Logf("-seed=%d", s)
		w := &walk{Rand: rand.New(rand.NewPCG(s, 0))}
		var err error
		if w.zone, err = time.LoadLocation("Europe/Berlin"); err != nil {
			t.Fatal(err)
		}
		w.change = oneOf(w, time.Date(2026, 3, 29, 1, 0, 0, 0, time.UTC), time.Date(2026, 10, 25, 1, 0, 0, 0, time.UTC))
		target.DSN += map[string]string{"postgres": "&timezone=Europe/Berlin", "mysql": "&time_zone=%27" + loadZone(t, target) + "%27"}[target.Engine]
		watch := oneOf(w, "cache_watch=self", watchOf(target))
		w.Rig = rig.New(t, target, watch, "create table event ("+columnTypes[target.Engine]+", ms bigint, n int)",
			"create index a on event (zoned)", "create index b on event (local)", "create index c on event (day)", "create index d on event (ms)")
		for range 25 {
			w.insert(w.anyTime())
		}
		queries := []func() (string, []any){w.query(), w.query(), w.query(), w.query()}
		w.at = w.anyTime()
		for range *moves {
			w.move()
			w.write(watch == "")
			for _, query := range queries {
				text, args := query()
				w.Fresh(text, args...)
			}
		}
		if stats := w.Cache.Stats(); stats.Hits < int64(*moves/10) {
			t.Errorf("only %d hits, with %v and %v", stats.Hits, stats.MissesByReason, stats.BypassesByReason)
		}
	})
}

// loadZone gives MySQL, which comes with no zones, Berlin's changes of 2026.
func loadZone(t *testing.T, target testdb.Target) string {
	if target.Engine == "mysql" {
		testdb.Exec(t, target.Open(t), "replace into mysql.time_zone values (9000, 'N')", "replace into mysql.time_zone_name values ('Berlin2026', 9000)",
			"replace into mysql.time_zone_transition_type values (9000, 0, 3600, 0, 'CET'), (9000, 1, 7200, 1, 'CEST')",
			"replace into mysql.time_zone_transition values (9000, 1761440400, 0), (9000, 1774746000, 1), (9000, 1792890000, 0)")
	}
	return "Berlin2026"
}

func oneOf[T any](w *walk, choices ...T) T { return choices[w.IntN(len(choices))] }

func (w *walk) anyTime() time.Time {
	reach := oneOf(w, 2*time.Hour, 30*time.Hour, 30*time.Hour)
	return w.change.Add(time.Duration(w.Int64N(int64(2*reach))) - reach).Truncate(oneOf(w, time.Millisecond, time.Second, time.Hour))
}

const fractions = "2006-01-02 15:04:05.999999"

func (w *walk) insert(at time.Time) {
	local := at.In(w.zone).Format(fractions)
	zoned := map[string]string{"postgres": at.Format(time.RFC3339Nano), "mysql": local, "sqlite": at.Format(fractions)}[w.Target.Engine]
	w.rows = append(w.rows, at)
	w.Exec(w.App, fmt.Sprintf("insert into event values ('%s', '%s', '%s', %d, %d)", zoned, local, local[:10], at.UnixMilli(), 1+w.IntN(1000)))
}

func (w *walk) move() {
	switch w.IntN(20) {
	case 0:
		w.at = oneOf(w, w.rows...).Add(-oneOf(w, 0, 6*time.Hour)) // either end lands on a row
	case 1:
		w.at = w.anyTime()
	default:
		w.at = w.at.Add(oneOf(w, time.Microsecond, time.Millisecond, 499*time.Millisecond, time.Second, time.Minute, 7*time.Minute) * oneOf[time.Duration](w, 1, 1, -1))
	}
}

func (w *walk) write(othersToo bool) {
	db := w.App
	if othersToo && w.IntN(2) == 0 {
		db = w.Out
	}
	switch ms := oneOf(w, w.rows...).UnixMilli(); w.IntN(40) {
	case 0:
		w.insert(w.at.Add(oneOf(w, -time.Minute, -time.Second, 0, time.Second, 6*time.Hour+time.Minute)))
	case 1:
		w.Exec(db, fmt.Sprint("update event set n = n + 1 where ms = ", ms))
	case 2:
		w.Exec(db, fmt.Sprint("delete from event where ms = ", ms))
	case 3:
		w.Exec(db, fmt.Sprintf("update event set ms = %d where ms = %d", w.at.UnixMilli()+1000, ms))
	}
}

// query draws a statement, and returns what spells it for the window's place.
func (w *walk) query() func() (string, []any) {
	shape := oneOf(w, "@ >= # and @ < #", "@ > # and @ <= #", "@ between # and #", "(@ < # or # <= @)", "n > 100 and @ not between # and #")
	column := oneOf(w, "zoned", "zoned", "local", "local", "day", "ms")
	forms := map[string][]string{
		"postgres": {"'{utc}'", "'{local}'", "timestamptz '{utc}'", "'{local}'::timestamp", "to_timestamp({seconds})", "?"},
		"mysql":    {"'{local}'", "from_unixtime({seconds})", "cast('{local}' as datetime(3))", "?"},
		"sqlite":   {"'{local}'", "'{utc}'", "datetime({seconds}, 'unixepoch')", "?"},
	}[w.Target.Engine]
	if column == "ms" {
		forms = []string{"{ms}", "{seconds} * 1000", "?"}
	}
	form := oneOf(w, forms...)
	template := fmt.Sprintf("select count(*), sum(n), %d from event where %s", w.IntN(1000), strings.ReplaceAll(shape, "@", column))
	return func() (text string, args []any) {
		text = template
		for i, at := range []time.Time{w.at, w.at.Add(6 * time.Hour)} {
			value := strings.NewReplacer("{utc}", at.Format(time.RFC3339Nano), "{local}", at.In(w.zone).Format(fractions),
				"{seconds}", fmt.Sprintf("%d.%06d", at.Unix(), at.Nanosecond()/1000), "{ms}", fmt.Sprint(at.UnixMilli())).Replace(form)
			if form == "?" && column == "ms" {
				args = append(args, at.UnixMilli())
			} else if form == "?" {
				args = append(args, at.In(w.zone).Add(500))
			}
			if form == "?" && w.Target.Engine == "postgres" {
				value = fmt.Sprint("$", i+1)
			}
			text = strings.Replace(text, "#", value, 1)
		}
		return text, args
	}
}
