package footprint_test

import (
	"database/sql"
	"database/sql/driver"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/lib/pq"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/footprint"
	"github.com/freshsql/freshsql/internal/testdb"
	"github.com/freshsql/freshsql/parser"
)

func sample(d parser.Dialect) schema {
	def := catalog.Definition{Syntax: parser.Syntax{Dialect: d}}
	for _, name := range []string{"t", "u", "k"} {
		def.Relations = append(def.Relations, catalog.Relation{Name: catalog.Name{Schema: "s", Name: name}, Columns: []catalog.Column{
			{Name: "id", Type: catalog.Integer, Size: 31, Traits: catalog.AutoFilled}, {Name: "v", Type: catalog.Decimal, Size: 2},
			{Name: "token", Type: catalog.Text, Size: catalog.Unlimited, Traits: catalog.Bytewise}, {Name: "owner", Type: catalog.UUID},
			{Name: "at", Type: catalog.TimestampTZ, Size: 6}, {Name: "sold", Type: catalog.Date},
		}})
	}
	return schema{catalog.New(def), catalog.Options{Syntax: def.Syntax}}
}

type (
	plainID   int32
	shiftedID int64
)

func (id shiftedID) Value() (driver.Value, error) { return int64(id) - 1, nil }

func TestArgumentsThatPgxLeavesAsTheyAre(t *testing.T) {
	s, one, two := sample(parser.Postgres), 1, 2
	owner, other := uuid.New(), uuid.New()
	noon := time.Date(2024, 1, 31, 12, 0, 0, 0, time.UTC)
	read := s.statement("select * from t where id = 1 and owner = $1 and at = $2 and sold = '2024-01-31'", owner.String(), noon)
	for _, c := range []struct {
		condition     string
		drops, spares []any
	}{
		{"id = $1",
			[]any{1, &one, uint8(1), "1", 1.4, float32(1.4), shiftedID(2), new(shiftedID(2)), sql.Null[shiftedID]{V: 2, Valid: true}, nil, []byte("2")},
			[]any{2, &two, plainID(2), sql.NullInt64{Int64: 2, Valid: true}, pgtype.Int8{Int64: 2, Valid: true}}},
		{"id = any($1)",
			[]any{[]int{2, 1}, pq.Array([]int64{1}), []shiftedID{2}, pq.Array([]shiftedID{2}), [][]int{{1}}, make([]int, 100_000)},
			[]any{[]int32{2}, []*int{&two}, []any{2, "3"}, pq.Array([]int64{2, 3}), pq.Array([]int{2}), []int{}}},
		{"owner = $1", []any{owner, [16]byte(owner), pgtype.UUID{Bytes: owner, Valid: true}}, []any{other, &other, [16]byte(other)}},
		{"at = $1", []any{noon.Add(999), noon.Add(-400), noon.In(time.FixedZone("", 3600))}, []any{noon.Add(time.Millisecond), new(noon.Add(time.Hour))}},
		{"sold = $1", []any{noon, noon.Add(13 * time.Hour).In(time.FixedZone("", -7200))}, []any{noon.Add(12 * time.Hour)}},
	} {
		for want, values := range map[bool][]any{true: c.drops, false: c.spares} {
			for i, value := range values {
				if drops(s.statement("delete from t where "+c.condition, value), read, footprint.Returned{}) != want {
					t.Errorf("%s with value %d, a %T: drops is not %v", c.condition, i, value, want)
				}
			}
		}
	}
}

func TestSpanOfMeetsAStatementsSpans(t *testing.T) {
	s := sample(parser.Postgres)
	table, _ := s.Relation(catalog.Name{Schema: "s", Name: "t"})
	owner := uuid.NewString()
	for i, c := range [][2]string{{"7", "7"}, {"1.5", "1.50"}, {"a", "a"}, {owner, strings.ToUpper(owner)},
		{"2024-01-31 12:00:00Z", "2024-01-31T13:00:00+01:00"}, {"2024-01-31", "2024-01-31"}} {
		column := table.Columns[i]
		read := s.statement("select 1 from t where "+column.Name+" = $1", c[0])
		span, ok := footprint.SpanOf(parser.Postgres, column, c[1])
		row := footprint.Part{AllColumns: true, Rows: []footprint.Condition{{Column: footprint.ColumnOf(column.Name), Spans: []footprint.Span{span}}}}
		if part := read.Reads(read.args)[0].Part; !ok || len(part.Rows) != 1 || !row.Overlaps(&part) {
			t.Errorf("%s: %v does not meet %v", column.Name, span, part.Rows)
		}
	}
}

func TestLongListsCountForTheTable(t *testing.T) {
	s := sample(parser.Postgres)
	read := s.statement("select v from t where id = 1")
	for _, text := range []string{
		"delete from t where id in (2" + strings.Repeat(", 2", 100_000) + ")",
		"insert into t (id) values (2)" + strings.Repeat(", (2)", 100_000),
		"delete from t where id = 2" + strings.Repeat(" and id = 2", 100_000),
		"delete from t where " + strings.Repeat("(", 10_000) + "id = 2" + strings.Repeat(")", 10_000),
	} {
		if write := s.statement(text); !drops(write, read, footprint.Returned{}) || write.Size() > 1000 {
			t.Errorf("%.40s: %s in %d bytes", text, describe(write), write.Size())
		}
	}
}

func TestFootprintsOfACallAllocateLittle(t *testing.T) {
	read := sample(parser.Postgres).statement("select v from t where id = $1 and token = $2", int64(1000), "a")
	if n := testing.AllocsPerRun(10, func() { read.Reads(read.args) }); n > 3 {
		t.Errorf("Reads allocates %v times", n)
	}
}

func BenchmarkOf(b *testing.B) {
	s := sample(parser.Postgres)
	for name, text := range map[string]string{
		"update": "update t set v = 5 where id = 7",
		"insert": "insert into t (id, v, token) values (1, 2, 'a')",
		"join":   "select t.token, count(u.id) from t left join u on u.id = t.id and u.v > 3 where t.id = 7 group by t.id order by 1",
	} {
		e := s.Analyze(text, s.options)
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				footprint.Of(s.Catalog, text, s.options, e)
			}
		})
	}
}

func FuzzTemplate(f *testing.F) {
	for i, engine := range []string{"postgres", "mysql", "sqlite", "all"} {
		for line := range strings.Lines(string(testdb.Must(os.ReadFile("testdata/" + engine + ".txt")))) {
			if verb, text, _ := strings.Cut(strings.TrimSpace(line), " "); verb == "read" || verb == "spares" {
				text, _, _ = strings.Cut(text, " <- ")
				f.Add(text, "{1,2}", uint8(i))
			}
		}
	}
	schemas := []schema{sample(parser.Postgres), sample(parser.MySQL), sample(parser.SQLite)}
	f.Fuzz(func(t *testing.T, text, arg string, engine uint8) {
		s := schemas[int(engine)%len(schemas)]
		parser.ParseStamp(text)
		parser.AssignedFields(text, s.options.Syntax)
		_, _ = parser.ParseOutline(text, s.options.Syntax) // Of skips a text that names no table
		st := s.statement(text, arg)
		describe(st)
		for _, p := range append(st.Reads(st.args), st.Narrowed(st.Writes(st.args), returnedOf("[1]"))...) {
			for i, c := range p.Rows {
				for n, span := range c.Spans {
					if span.Low > span.High || n > 0 && c.Spans[n-1].High >= span.Low || i > 0 && p.Rows[i-1].Column >= c.Column {
						t.Errorf("%q: out of order: %v", text, p.Rows)
					}
				}
			}
		}
	})
}
