package dialect

import (
	"context"
	"errors"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/parser"
)

// generic asks nothing, since no SQL is known to work.
type generic struct{}

var genericTraits = Traits{Name: "this database", Syntax: parser.Generic, Mute: true, TemporaryCode: true, CommitsImplicitly: true}

func (generic) Traits() *Traits { return &genericTraits }

func (generic) Signals() Signals { return SignalsFor(parser.Generic) }

// Instance names this host, since an address such as localhost means the same only here.
func (generic) Instance(context.Context, Conn) (string, error) { return thisHost() }

func (generic) DataSet(*Identity) string { return "generic" }

func (generic) Identify(context.Context, Conn, ...string) (Identity, error) { return Identity{}, nil }

func (generic) HoldsLock(_ context.Context, _ Conn, names []string) (bool, error) {
	return len(names) > 0, nil
}

func (generic) InTransaction(context.Context, Conn) (bool, error) {
	return false, errors.ErrUnsupported
}

func (generic) Fingerprint(context.Context, Conn) (string, error) { return "", nil }

func (generic) Definition(context.Context, Conn) (catalog.Definition, error) {
	return catalog.Definition{}, errors.ErrUnsupported
}
