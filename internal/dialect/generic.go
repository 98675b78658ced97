package dialect

import (
	"context"
	"errors"

	"github.com/freshsql/freshsql/internal/catalog"
)

// generic asks nothing, since no SQL is known to work.
type generic struct{}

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
