// Package generic is the dialect of an unknown database. It asks nothing about
// identity or schema, since no SQL is known to work.
package generic

import (
	"context"
	"errors"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/parser"
)

// Dialect is any database that no other dialect recognises.
var Dialect dialect.Dialect = database{}

type database struct{}

var traits = dialect.Traits{
	Name: "this database", Words: []string{"generic"}, Syntax: parser.Generic,
	Mute: true, TemporaryCode: true, CommitsImplicitly: true,
}

func (database) Traits() *dialect.Traits { return &traits }

func (database) Signals() dialect.Signals { return dialect.NewSignals(new(signals)) }

func (database) Recognize(context.Context, dialect.Conn, string, error) bool { return false }

// Instance names this host, since an address such as localhost means the same only here.
func (database) Instance(context.Context, dialect.Conn) (string, error) { return dialect.HostID() }

func (database) DataSet(*dialect.Identity) string { return "generic" }

func (database) Identify(context.Context, dialect.Conn, ...string) (dialect.Identity, error) {
	return dialect.Identity{}, nil
}

func (database) HoldsLock(_ context.Context, _ dialect.Conn, names []string) (bool, error) {
	return len(names) > 0, nil
}

func (database) InTransaction(context.Context, dialect.Conn) (bool, error) {
	return false, errors.ErrUnsupported
}

func (database) Fingerprint(context.Context, dialect.Conn) (string, error) { return "", nil }

func (database) Definition(context.Context, dialect.Conn) (catalog.Definition, error) {
	return catalog.Definition{}, errors.ErrUnsupported
}
