package catalog_test

import (
	"database/sql"
	"database/sql/driver"
	"os"
	"slices"
	"testing"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/dialect/known"
	"github.com/freshsql/freshsql/internal/testdb"
	"github.com/freshsql/freshsql/parser"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func load(t *testing.T, db *sql.DB, engine string) (def catalog.Definition) {
	t.Helper()
	conn := testdb.Must(db.Conn(t.Context()))
	defer conn.Close()
	err := conn.Raw(func(raw any) (err error) {
		d, _ := known.Named(engine)
		def, err = d.Definition(t.Context(), dialect.NewConn(raw.(driver.Conn)))
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return def
}

func column(db *sql.DB, query string, args ...any) (values []string) {
	rows := testdb.Must(db.Query(query, args...))
	defer rows.Close()
	for rows.Next() {
		values = append(values, "")
		testdb.Must(0, rows.Scan(&values[len(values)-1]))
	}
	slices.Sort(values)
	return testdb.Must(values, rows.Err())
}

// checkReads requires a query to be cacheable, and to read just what PostgreSQL
// records as the dependencies of a view on it.
func checkReads(t *testing.T, db *sql.DB, c *catalog.Catalog, query string) {
	t.Helper()
	testdb.Exec(t, db, "create or replace view probe as select 1 from ("+query+") q")
	want := column(db, `select table_name from information_schema.view_table_usage where view_name = 'probe'`)
	e := c.Analyze(query, catalog.Options{Syntax: parser.Syntax{Dialect: parser.Postgres}, Path: []string{"public"}})
	var got []string
	for _, read := range e.Reads {
		if read.Via == nil {
			got = append(got, read.Name.Name)
		}
	}
	if slices.Sort(got); !slices.Equal(got, want) || e.Refusal != (catalog.Refusal{}) {
		t.Errorf("%s\nreads %v with refusal %+v, want %v", query, got, e.Refusal, want)
	}
}

func TestReadsOfStarSchema(t *testing.T) {
	db := testdb.Postgres(t).Open(t)
	testdb.Exec(t, db, string(testdb.Must(os.ReadFile("testdata/star/schema.sql"))))
	def := load(t, db, "postgres")
	c, queries := catalog.New(def), parser.Script(string(testdb.Must(os.ReadFile("testdata/star/queries.txt"))), def.Syntax)
	if len(queries) != 40 {
		t.Fatalf("found %d queries", len(queries))
	}
	for _, query := range queries {
		checkReads(t, db, c, query.Text)
	}
}

func TestReadsOfRentalShop(t *testing.T) {
	testdb.EachRentalShop(t, func(t *testing.T, target testdb.Target) {
		db := target.Open(t)
		c := catalog.New(load(t, db, "postgres"))
		for _, query := range column(db, "select rtrim(pg_get_viewdef(oid), ';') from pg_class where relkind in ('v', 'm') and oid >= 16384") {
			checkReads(t, db, c, query)
		}
		checkReads(t, db, c, "select * from film_in_stock(1, 1), get_customer_balance(1, '2022-01-01'), last_day('2022-01-01')")
	})
}

// TestWritesAreThoseThatHappen compares Writes with the tables whose rows change.
func TestWritesAreThoseThatHappen(t *testing.T) {
	common := []string{
		"create table a (id int primary key, n int)",
		"create table b (id int, n int, foreign key (id) references a (id) on delete cascade)",
		"create table c (id int, n int)",
		"create table d (id int, n int)",
		"insert into a values (1, 0), (2, 0), (3, 0)", "insert into b select * from a", "insert into c select * from a",
	}
	const trigger = "create trigger g after update on c for each row begin insert into d values (abs(new.id), 0); end"
	scripts := map[string]struct{ schema, writes []string }{
		"postgres": {
			[]string{"create rule r as on update to c do also insert into d values (abs(new.id), 0)",
				`do $$ begin
					execute 'create function f() returns int begin atomic delete from a where id = 2; select 1; end';
				exception when syntax_error then -- before PostgreSQL 14
					create function f() returns int language sql as 'delete from a where id = 2; select 1';
				end $$`},
			[]string{"select f()", "with x as (delete from d returning *) insert into b select 3, 1 from x", "truncate b, c"},
		},
		"mysql": {
			[]string{trigger, "create function f() returns int begin declare x int; set x = 2; delete from a where id = x; return 1; end"},
			[]string{"select f()", "update a x join b y using (id) set x.n = 7, y.n = 7", "replace a values (3, 9)"},
		},
		"sqlite": {
			[]string{trigger},
			[]string{"insert or replace into a values (3, 9)", "with x as (select 1) delete from 'd' where 1 in x"},
		},
	}
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		db, script := target.Open(t), scripts[target.Engine]
		db.SetMaxOpenConns(1)
		if target.Engine == "sqlite" {
			testdb.Exec(t, db, "pragma foreign_keys = on")
		}
		testdb.Exec(t, db, slices.Concat(common, script.schema)...)
		def := load(t, db, target.Engine)
		c := catalog.New(def)
		for _, write := range append([]string{"update c set n = (select count(*) from a)", "delete from a where id = 1"}, script.writes...) {
			e := c.Analyze(write, catalog.Options{Syntax: def.Syntax})
			var got []string
			for _, name := range e.Writes {
				got = append(got, name.Name)
			}
			slices.Sort(got)
			if want := changedBy(t, db, write); !slices.Equal(got, want) || e.WritesAll || e.Session {
				t.Errorf("%s: %+v, want writes to %v", write, e, want)
			}
		}
	}, "pq", "mysql", "sqlite")
}

func changedBy(t *testing.T, db *sql.DB, write string) []string {
	t.Helper()
	rows := func(table string) string {
		return testdb.Must(testdb.Render(db.Query("select * from " + table + " order by 1, 2")))
	}
	tables, before := []string{"a", "b", "c", "d"}, map[string]string{}
	for _, table := range tables {
		before[table] = rows(table)
	}
	testdb.Exec(t, db, write)
	return slices.DeleteFunc(tables, func(table string) bool { return rows(table) == before[table] })
}
