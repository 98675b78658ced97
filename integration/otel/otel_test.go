package otel_test

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/internal/testdb"
	"github.com/freshsql/freshsql/otel"
	_ "github.com/freshsql/freshsql/redis"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func instrumented(t *testing.T, params string, config otel.Config) (db *sql.DB, stop func() error) {
	target := testdb.SQLite(t)
	testdb.Exec(t, target.Open(t), "create table secret (v text)")
	db = testdb.Must(sql.Open("freshsql", target.With(params)))
	t.Cleanup(func() { db.Close() })
	return db, testdb.Must(otel.Instrument(testdb.Must(freshsql.From(db)), config))
}

func read(ctx context.Context, db *sql.DB) {
	testdb.Must(testdb.Render(db.QueryContext(ctx, "select v from secret where v = ?", "secret")))
}

// collect returns lines such as "name{key=value} 1".
func collect(t *testing.T, reader sdkmetric.Reader) string {
	var all metricdata.ResourceMetrics
	if err := reader.Collect(t.Context(), &all); err != nil {
		t.Fatal(err)
	}
	var text strings.Builder
	for _, scope := range all.ScopeMetrics {
		for _, m := range scope.Metrics {
			sum, _ := m.Data.(metricdata.Sum[int64])
			for _, p := range sum.DataPoints {
				fmt.Fprintf(&text, "%s{%s} %d\n", m.Name, p.Attributes.Encoded(attribute.DefaultEncoder()), p.Value)
			}
		}
	}
	return strings.ReplaceAll(text.String(), "freshsql.", "")
}

func TestMetricsOfTwoCaches(t *testing.T) {
	reader := sdkmetric.NewManualReader()
	provider := sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))
	db, stop := instrumented(t, "cache_size=8MiB", otel.Config{MeterProvider: provider, Attributes: []attribute.KeyValue{attribute.Int("db", 1)}})
	broken, _ := instrumented(t, "cache_watch=etl", otel.Config{MeterProvider: provider, Attributes: []attribute.KeyValue{attribute.Int("db", 2)}})
	for _, db := range []*sql.DB{db, db, db, broken} {
		read(t.Context(), db)
	}
	read(freshsql.Bypass(t.Context()), db)
	if got := collect(t, reader); !strings.Contains(got, "entries{db=1,tier=hot} 1\n") {
		t.Errorf("before the write:\n%s", got)
	}
	testdb.Exec(t, db, "insert into secret select 'secret'")

	got := collect(t, reader)
	for _, want := range []string{
		"queries{db=1,outcome=hit} 2", "queries{db=2,outcome=hit} 0",
		"queries{db=1,outcome=miss,reason=not_stored} 1", "queries{db=1,outcome=bypass,reason=requested} 1",
		"invalidations{db=1,cause=write} 1", "memory.limit{db=1} 8388608",
		"entries{db=1,tier=hot} 0", "memory.usage{db=1,tier=hot} 0", "memory.usage{db=1,tier=front} 0",
		"watch.failing{db=1,watch=database} 0", "watch.failing{db=2,watch=etl} 1",
	} {
		if !strings.Contains(got, want+"\n") {
			t.Errorf("no %s in\n%s", want, got)
		}
	}
	if strings.Contains(got, "secret") {
		t.Error(got)
	}
	for range 2 {
		if err := stop(); err != nil {
			t.Fatal(err)
		}
	}
	if got := collect(t, reader); strings.Contains(got, "db=1") || !strings.Contains(got, "db=2") {
		t.Errorf("after stop:\n%s", got)
	}
}

func TestSharedHits(t *testing.T) {
	reader := sdkmetric.NewManualReader()
	params := "cache_watch=self&cache_redis=" + testdb.StartRedis(t, testdb.RedisOptions{}).URL() + "?timeout=5s"
	target := testdb.SQLite(t)
	testdb.Exec(t, target.Open(t), "create table secret (v text)")
	first, second := testdb.Must(sql.Open("freshsql", target.With(params))), testdb.Must(sql.Open("freshsql", target.With(params)))
	t.Cleanup(func() { first.Close(); second.Close() })
	testdb.Must(otel.Instrument(testdb.Must(freshsql.From(second)), otel.Config{MeterProvider: sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))}))
	for _, db := range []*sql.DB{first, second, second} {
		read(t.Context(), db)
	}
	if got := collect(t, reader); !strings.Contains(got, "shared_hits{} 1\n") {
		t.Error(got)
	}
}

func TestSpanHasItsLastOutcome(t *testing.T) {
	db, stop := instrumented(t, "", otel.Config{})
	ctx, span := sdktrace.NewTracerProvider().Tracer("test").Start(t.Context(), "request")
	require := func(outcome, reason string) {
		t.Helper()
		got := attribute.NewSet(span.(sdktrace.ReadOnlySpan).Attributes()...)
		if want := attribute.NewSet(attribute.String("freshsql.outcome", outcome), attribute.String("freshsql.reason", reason)); !got.Equals(&want) {
			t.Errorf("got %v, want %s %s", got.ToSlice(), outcome, reason)
		}
	}
	read(ctx, db)
	require("miss", "not_stored")
	read(ctx, db)
	require("hit", "")
	if err := stop(); err != nil {
		t.Fatal(err)
	}
	read(freshsql.Bypass(ctx), db)
	require("hit", "")
}

func TestNoCache(t *testing.T) {
	if _, err := otel.Instrument(nil, otel.Config{}); err == nil || !strings.Contains(err.Error(), "needs a cache") {
		t.Error(err)
	}
}
