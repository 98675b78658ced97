package recipes

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/pgdialect"
	"github.com/uptrace/bun/driver/pgdriver"

	"github.com/freshsql/freshsql/internal/testdb"
)

type Story struct {
	ID        int64          `bun:",pk,autoincrement"`
	Title     string         `bun:",unique"`
	Tags      []string       `bun:",array"`
	Attrs     map[string]any `bun:"type:jsonb"`
	Cover     []byte
	CreatedAt time.Time  `bun:",nullzero,notnull,default:current_timestamp"`
	DeletedAt time.Time  `bun:",soft_delete,nullzero"`
	Comments  []*Comment `bun:"rel:has-many,join:id=story_id"`
}

type Comment struct {
	ID      int64 `bun:",pk,autoincrement"`
	StoryID int64
	Story   *Story `bun:"rel:belongs-to,join:story_id=id"`
	Text    string
}

func openBun(db *sql.DB) *bun.DB { return bun.NewDB(db, pgdialect.New()) }

func TestBun(t *testing.T) {
	testdb.Each(t, func(t *testing.T, target testdb.Target) {
		runBun(t, newApp(t, target, openBun))
	}, "postgres")
}

func TestBunOnItsOwnDriver(t *testing.T) {
	pools := connectorApp(t, pgdriver.NewConnector(pgdriver.WithDSN(testdb.Postgres(t).DSN)))
	a := app[*bun.DB]{cached: openBun(pools.cached), bare: openBun(pools.bare), db: pools.db}
	runBun(t, a)

	// CopyFrom insists on pgdriver's own connection, so it takes the bare pool.
	countries := rendered("select name from countries order by 1")
	before := pools.equal(t, "countries", countries)
	conn, err := a.bare.Conn(t.Context())
	check(t, err)
	_, err = pgdriver.CopyFrom(t.Context(), conn, strings.NewReader("Chile\n"), "copy countries from stdin")
	check(t, errors.Join(err, conn.Close()))
	if pools.equal(t, "countries", countries) == before {
		t.Error("the copy changed no result")
	}
}

func runBun(t *testing.T, a app[*bun.DB]) {
	t.Helper()
	ctx := t.Context()
	for _, model := range []any{(*Story)(nil), (*Comment)(nil), (*Country)(nil)} {
		check(t, errOf(a.cached.NewCreateTable().Model(model).IfNotExists().Exec(ctx)))
	}
	// bun writes arguments into the text, so these reach the parser.
	first := &Story{Title: `it's "now"; -- \ /* $1 ?`, Tags: []string{"go", "sql"}, Attrs: map[string]any{"lang": "en"}, Cover: []byte{0, 1}}
	check(t, errOf(a.cached.NewInsert().Model(first).Exec(ctx)))
	check(t, errOf(a.cached.NewInsert().Model(&Country{"Peru"}).Exec(ctx)))
	a.reads = bunReads(ctx, first.Title)
	a.other = into(func(b *bun.DB, c *[]Country) error { return b.NewSelect().Model(c).Scan(ctx) })
	a.run(t, bunWrites(ctx))
}

func bunReads(ctx context.Context, title string) map[string]read[*bun.DB] {
	return map[string]read[*bun.DB]{
		"has many": into(func(b *bun.DB, s *[]Story) error {
			return b.NewSelect().Model(s).Relation("Comments").Order("id").Scan(ctx)
		}),
		"belongs to": into(func(b *bun.DB, c *[]Comment) error {
			return b.NewSelect().Model(c).Relation("Story").Order("comment.id").Scan(ctx)
		}),
		"page and count": into(func(b *bun.DB, s *[]Story) error {
			return errOf(b.NewSelect().Model(s).WhereAllWithDeleted().Order("id").Limit(5).ScanAndCount(ctx))
		}),
		"exists": func(b *bun.DB) (any, error) {
			return b.NewSelect().Model((*Story)(nil)).Where("title = ?", title).Exists(ctx)
		},
		"array, json and time": into(func(b *bun.DB, s *[]Story) error {
			return b.NewSelect().Model(s).Where("tags && ?", pgdialect.Array([]string{"go"})).Where("attrs->>'lang' ILIKE ?", "EN").
				Where("created_at > ?", time.Unix(0, 0)).Scan(ctx)
		}),
	}
}

func bunWrites(ctx context.Context) []write[*bun.DB] {
	return []write[*bun.DB]{
		{name: "insert returning", run: func(b *bun.DB) error {
			return errOf(b.NewInsert().Model(&[]Comment{{StoryID: 1, Text: "a"}, {StoryID: 2, Text: "b"}}).Exec(ctx))
		}},
		{name: "upsert", run: func(b *bun.DB) error {
			return errOf(b.NewInsert().Model(&Story{Title: "second"}).On("CONFLICT (title) DO UPDATE").Set("tags = EXCLUDED.tags").Exec(ctx))
		}},
		{name: "bulk update", run: func(b *bun.DB) error {
			return errOf(b.NewUpdate().Model(&[]Comment{{ID: 1, Text: "c"}, {ID: 2, Text: "d"}}).Column("text").Bulk().Exec(ctx))
		}},
		{name: "soft delete", run: func(b *bun.DB) error { return errOf(b.NewDelete().Model(&Story{ID: 2}).WherePK().Exec(ctx)) }},
		{name: "savepoint", dropsAll: true, run: func(b *bun.DB) error {
			return b.RunInTx(ctx, nil, func(ctx context.Context, tx bun.Tx) error {
				return tx.RunInTx(ctx, nil, func(ctx context.Context, tx bun.Tx) error {
					return errOf(tx.NewDelete().Model(&Comment{ID: 2}).WherePK().Exec(ctx))
				})
			})
		}},
		{name: "truncate", dropsAll: true, run: func(b *bun.DB) error { return errOf(b.NewTruncateTable().Model((*Comment)(nil)).Exec(ctx)) }},
	}
}
