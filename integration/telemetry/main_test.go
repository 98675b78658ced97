package main

import (
	"database/sql"
	"slices"
	"strings"
	"testing"

	"github.com/XSAM/otelsql"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/internal/testdb"
	freshotel "github.com/freshsql/freshsql/otel"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func TestExample(t *testing.T) {
	var out strings.Builder
	if err := run(t.Context(), &out, false); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"span sql.conn.query: freshsql.outcome=miss freshsql.reason=invalidated\n",
		"span sql.conn.query: freshsql.outcome=hit\n",
		`freshsql_queries_total{freshsql_outcome="hit"} 4` + "\n",
		`freshsql_memory_usage_bytes{freshsql_tier="hot"} `,
		"freshsql_time_saved_seconds_total ",
	} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %q in\n%s", want, &out)
		}
	}
}

func TestBothOrders(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		testdb.Exec(t, target.Open(t), "create table sale (amount int)")
		t.Run("otelsql on top", func(t *testing.T) {
			requireMarks(t, target, "sql.", func(traced otelsql.Option) (*sql.DB, error) {
				return otelsql.Open("freshsql", target.With(""), traced)
			})
		})
		t.Run("otelsql registered on top", func(t *testing.T) {
			requireMarks(t, target, "sql.", func(traced otelsql.Option) (*sql.DB, error) {
				return sql.Open(testdb.Must(otelsql.Register("freshsql", traced)), target.With(""))
			})
		})
		t.Run("otelsql below", func(t *testing.T) {
			requireMarks(t, target, "request", func(traced otelsql.Option) (*sql.DB, error) {
				return sql.Open("freshsql", target.DSN+"&cache_driver="+testdb.Must(otelsql.Register(target.Driver, traced)))
			})
		})
	})
}

// requireMarks checks that each read marks one span, whose name has the given prefix.
func requireMarks(t *testing.T, target testdb.Target, prefix string, open func(otelsql.Option) (*sql.DB, error)) {
	spans := tracetest.NewSpanRecorder()
	tracers := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))
	db := testdb.Must(open(otelsql.WithTracerProvider(tracers)))
	defer db.Close()
	stop := testdb.Must(freshotel.Instrument(testdb.Must(freshsql.From(db)), freshotel.Config{}))

	query := "select count(*) from sale where amount > " + map[bool]string{true: "$1", false: "?"}[target.Engine == "postgres"]
	prepared := testdb.Must(db.Prepare(query))
	defer prepared.Close()
	bare := testdb.Must(otelsql.Open(target.Driver, target.DSN)) // otelsql hides ScanType, with or without a cache
	defer bare.Close()
	for i := range 4 {
		if i == 2 {
			testdb.Exec(t, db, "insert into sale values (10)")
		}
		ctx, span := tracers.Tracer("test").Start(t.Context(), "request")
		var got string
		if i < 2 {
			got = testdb.Must(testdb.Render(db.QueryContext(ctx, query, 1)))
		} else {
			got = testdb.Must(testdb.Render(prepared.QueryContext(ctx, 1)))
		}
		span.End()
		if want := testdb.Must(testdb.Render(bare.Query(query, 1))); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	var marks []string
	for _, span := range spans.Ended() {
		if mark, _, _ := strings.Cut(marksOf(span), " "); mark != "" && strings.HasPrefix(span.Name(), prefix) {
			marks = append(marks, strings.TrimPrefix(mark, "freshsql.outcome="))
		}
	}
	if err := stop(); err != nil || !slices.Equal(marks, []string{"miss", "hit", "miss", "hit"}) {
		t.Errorf("got %q, %v", marks, err)
	}
}
