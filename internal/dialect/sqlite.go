package dialect

import (
	"context"
	"errors"
	"path/filepath"
	"strings"

	"github.com/freshsql/freshsql/parser"
)

type sqlite struct{}

var sqliteTraits = Traits{
	Name: "SQLite", Syntax: parser.SQLite, Embedded: true,
	ListsTemporary: true, TemporaryCode: true, ErrorsRollBack: true, SavepointBegins: true,
}

func (sqlite) Traits() *Traits { return &sqliteTraits }

func (sqlite) Signals() Signals { return SignalsFor(parser.SQLite) }

func (sqlite) Instance(context.Context, Conn) (string, error) { return thisHost() }

func (sqlite) DataSet(id *Identity) string {
	if id.File == "" {
		return ""
	}
	return "sqlite:" + filepath.Base(id.File)
}

// ErrBusy means that a writer has the database locked for now.
var ErrBusy = errors.New("the database is locked")

func (sqlite) Identify(ctx context.Context, c Conn, _ ...string) (id Identity, err error) {
	err = sqliteBriefly(ctx, c, func() error {
		id, err = sqliteIdentify(ctx, c)
		return err
	})
	return id, err
}

func sqliteIdentify(ctx context.Context, c Conn) (Identity, error) {
	id := Identity{Syntax: parser.Syntax{Dialect: parser.SQLite}, Databases: []string{"main"}}
	databases, err := c.Query(ctx, "pragma database_list")
	if err != nil {
		return id, err
	}
	for _, d := range databases {
		switch d[1] {
		case "main":
			id.File = d[2]
		case "temp":
			objects, err := c.Value(ctx, "select count(*) from sqlite_temp_master")
			id.Hidden = id.Hidden || err != nil || objects != "0"
		default:
			id.Hidden = true
		}
	}
	// case_sensitive_like can be set but not read.
	for _, query := range []string{
		"select 'a' like 'A'", "pragma reverse_unordered_selects", "pragma automatic_index", "pragma trusted_schema",
		"pragma full_column_names", "pragma short_column_names", "pragma locking_mode", "pragma read_uncommitted",
	} {
		rows, err := c.Query(ctx, query)
		if err != nil {
			return id, err
		}
		for _, row := range rows {
			id.Settings += row[0] + ","
		}
	}
	// Under read_uncommitted a rollback changes results and moves nothing.
	id.Hidden = id.Hidden || strings.HasSuffix(id.Settings, ",1,")
	file := FileID(id.File)
	id.Server = file + id.File
	// In exclusive mode a second connection would keep its lock for good.
	id.Private = file == "" || strings.Contains(id.Settings, "exclusive")
	if err := sqliteAdditions(ctx, c, &id); err != nil {
		return id, err
	}
	if base := filepath.Base(id.File); id.File != "" {
		id.Databases = append(id.Databases, id.File, base, strings.TrimSuffix(base, filepath.Ext(base)))
	}
	return id, nil
}

func (sqlite) HoldsLock(context.Context, Conn, []string) (bool, error) { return false, nil }

// InTransaction begins a deferred transaction, which takes no lock.
func (sqlite) InTransaction(ctx context.Context, c Conn) (bool, error) {
	err := c.Exec(context.WithoutCancel(ctx), "begin")
	switch {
	case err == nil:
		return false, restore(ctx, c, "rollback")
	case strings.Contains(err.Error(), "within a transaction"):
		return true, nil
	}
	return false, err
}

func (sqlite) DataVersion(ctx context.Context, c Conn) (string, error) {
	// Interrupting a statement can roll back the transaction around it.
	version, err := c.Value(context.WithoutCancel(ctx), "pragma data_version")
	if err != nil && strings.Contains(err.Error(), "locked") {
		return "", ErrBusy
	}
	return version, err
}

func (sqlite) NeverWait(ctx context.Context, c Conn) error {
	return c.Exec(ctx, "pragma busy_timeout = 0")
}
