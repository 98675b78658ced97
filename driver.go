package freshsql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"sync"

	"github.com/freshsql/freshsql/internal/dsn"
)

var (
	_ driver.DriverContext = (*registeredDriver)(nil)
	_ driver.DriverContext = connector{}
	_ driver.Connector     = connector{}
	_ io.Closer            = connector{}
)

func init() {
	sql.Register("freshsql", &registered)
}

// NewConnector returns a connector for [sql.OpenDB] that caches the results of
// another. Closing the pool frees the cache, and closes the wrapped connector if
// that is an [io.Closer].
func NewConnector(wrapped driver.Connector, config Config) (driver.Connector, error) {
	switch {
	case wrapped == nil:
		return nil, errors.New("freshsql: NewConnector needs a connector to wrap")
	case config.Driver != "":
		return nil, errors.New("freshsql: Config.Driver has no effect in NewConnector, which is given the driver")
	}
	config, err := config.resolved()
	if err != nil {
		return nil, err
	}
	cache, err := newCache(wrapped, config)
	if err != nil {
		return nil, err
	}
	return connector{cache}, nil
}

func openDSN(text string) (connector, error) {
	rest, config, err := parseDSN(text)
	if err != nil {
		return connector{}, err
	}
	if config, err = config.resolved(); err != nil {
		return connector{}, err
	}
	wrapped, _, err := dsn.Open(config.Driver, rest)
	if err != nil {
		return connector{}, err
	}
	cache, err := newCache(wrapped, config)
	if closer, ok := wrapped.(io.Closer); ok && err != nil {
		err = errors.Join(err, closer.Close())
	}
	return connector{cache}, err
}

// A connector is also its pool's driver, which is how From finds the cache.
type connector struct{ cache *Cache }

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := connect(ctx, c.cache)
	if err != nil {
		return nil, err
	}
	return conn, nil
}

func (c connector) Driver() driver.Driver { return c }

// Open makes an independent connection, as a pool's driver must.
func (c connector) Open(text string) (driver.Conn, error) { return registered.Open(text) }

// OpenConnector gives a cache of its own to a pool that wraps this pool's driver.
func (c connector) OpenConnector(text string) (driver.Connector, error) {
	return registered.OpenConnector(text)
}

// Unwrap returns the wrapped driver. What is sent through it goes past the cache.
func (c connector) Unwrap() driver.Driver { return c.cache.source.Connector.Driver() }

func (c connector) Close() error { return c.cache.close() }

// registeredDriver serves sql.Open through OpenConnector. Open is for wrappers
// that know no connectors: their connections share one cache for each DSN, or
// one's writes would go unseen by another.
type registeredDriver struct {
	mu     sync.Mutex
	shared map[string]*sharedConnector
}

type sharedConnector struct {
	connector
	users int
}

var registered registeredDriver

func (*registeredDriver) OpenConnector(text string) (driver.Connector, error) {
	c, err := openDSN(text)
	switch {
	case err == nil:
		return c, nil
	case text == "":
		return emptyConnector{err}, nil
	}
	return nil, err
}

// An emptyConnector puts off the refusal of an empty DSN until it is used. Tracers
// open one only to get at the driver, which database/sql gives out in no other way.
type emptyConnector struct{ refusal error }

func (c emptyConnector) Connect(context.Context) (driver.Conn, error) { return nil, c.refusal }
func (emptyConnector) Driver() driver.Driver                          { return &registered }

func (d *registeredDriver) Open(text string) (driver.Conn, error) {
	shared, err := d.join(text)
	if err != nil {
		return nil, err
	}
	conn, err := connect(context.Background(), shared.cache)
	if err != nil {
		_ = d.leave(text) // callers may assert the type of the driver's error
		return nil, err
	}
	conn.onClose = func() error { return d.leave(text) }
	return conn, nil
}

func (d *registeredDriver) join(text string) (*sharedConnector, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.shared[text] == nil {
		c, err := openDSN(text)
		if err != nil {
			return nil, err
		}
		if d.shared == nil {
			d.shared = map[string]*sharedConnector{}
		}
		d.shared[text] = &sharedConnector{connector: c}
	}
	d.shared[text].users++
	return d.shared[text], nil
}

func (d *registeredDriver) leave(text string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	shared := d.shared[text]
	if shared.users--; shared.users > 0 {
		return nil
	}
	delete(d.shared, text)
	return shared.Close()
}
