package servers

import (
	"os"
	"testing"

	"github.com/freshsql/freshsql/internal/rig"
	"github.com/freshsql/freshsql/internal/testdb"
)

func eachPgvector(t *testing.T, body func(*rig.Rig)) {
	t.Helper()
	if os.Getenv("FRESHSQL_PGVECTOR") == "" {
		t.Skip("needs pgvector: run `make test-versions`")
	}
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		target.DSN += "&enable_seqscan=off"
		body(rig.New(t, target, "", "create extension vector",
			"create table item (id int primary key, shelf int, dense vector(2), half halfvec(2), sparse sparsevec(2), bits bit(2))",
			"insert into item select n, 1, array[n, 1], array[n, 1], array[n, 1]::vector, n::bit(2) from generate_series(1, 20) n",
			"create index on item using hnsw (dense vector_l2_ops)"))
	}, "postgres")
}

func TestPgvectorTypesAndOperators(t *testing.T) {
	eachPgvector(t, func(r *rig.Rig) {
		for query, argument := range map[string]string{
			"select * from item order by dense <-> $1 limit 3":                                        "[0,1]",
			"select id, 1 - (half <=> $1), half <#> $1, half <+> $1 from item order by id":            "[1,2]",
			"select sparse <-> $1, l2_norm(sparse) from item order by id":                             "{1:1}/2",
			"select bits <~> $1, bits <%> $1 from item order by id":                                   "11",
			"select avg(dense + $1), sum(l2_normalize(dense)), max(vector_dims(dense)) from item":     "[1,1]",
			"select binary_quantize(dense), subvector(dense || $1, 2, 2) from item where id = 1":      "[5]",
			"select dense::halfvec, dense::real[], cosine_distance(dense, $1) from item where id = 1": "[1,2]",
		} {
			r.Warm(query, argument)
			r.Exec(r.App, "update u set w = w + 1")
			r.Hit(query, argument)
			r.Exec(r.App, "update item set dense = dense + '[0.1,0.1]', half = dense, sparse = dense, bits = ~bits where id = 1")
			r.Miss(query, argument)
		}
	})
}

// An approximate index yields its 40 nearest rows, of which the conditions may leave none.
func TestPgvectorSearchDependsOnOtherRows(t *testing.T) {
	eachPgvector(t, func(r *rig.Rig) {
		const nearest = "select id from item where shelf = 1 order by dense <-> '[-9,0]' limit 3"
		r.Warm(nearest)
		before, _ := r.Read(r.Out, nearest)
		for id := range 60 {
			_, err := r.App.Exec("insert into item (id, shelf, dense) values ($1, 2, array[-9, $2::real])", 100+id, float64(id)/100)
			r.Check(err)
		}
		if after, _ := r.Read(r.Out, nearest); after == before {
			r.T.Fatal("the other shelf changes nothing")
		}
		r.Miss(nearest)

		cached, bare := r.Pin(r.App), r.Pin(r.Out)
		for _, set := range []string{"set hnsw.ef_search = 200", "set hnsw.ef_search = 10", "set hnsw.iterative_scan = strict_order", "reset all"} {
			r.Exec(cached, set)
			r.Exec(bare, set)
			for range 3 {
				r.Agree(cached, bare, nearest)
			}
		}
	})
}
