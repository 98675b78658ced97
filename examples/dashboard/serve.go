package main

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"time"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/admin"
)

// serve shows the admin page, and keeps the warehouse busy until ctx ends.
func serve(ctx context.Context, out io.Writer, w *warehouse, port int) error {
	cache, err := freshsql.From(w.cached)
	if err != nil {
		return err
	}
	// The page has no login of its own, so it stays on loopback.
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return fmt.Errorf("-port: %w", err)
	}
	server := &http.Server{Handler: admin.Handler(cache), ReadHeaderTimeout: 10 * time.Second}
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	fmt.Fprintf(out, "The admin page is at http://%s/ until you press Ctrl-C.\n", listener.Addr())

	for ticks := time.Tick(20 * time.Millisecond); err == nil; {
		select {
		case <-ctx.Done():
			return nil
		case err = <-failed:
		case <-ticks:
			if err = visit(ctx, w); ctx.Err() != nil {
				return nil // the interrupt cut the visit short
			}
		}
	}
	return err
}

// visit does one thing that the warehouse's users might.
func visit(ctx context.Context, w *warehouse) (err error) {
	switch n := rand.N(1000); {
	case n < 1:
		err = w.load(ctx, 10)
	case n < 3:
		_, err = w.cached.ExecContext(ctx, "update product set price = price + 1 where id = $1", 1+rand.N(200))
	case n < 6:
		_, err = w.cached.ExecContext(ctx, "insert into sale values (12, 1, $1, 7, 1, $2)", 1+rand.N(200), time.Now().UnixMicro())
	case n < 40: // reads the clock
		_, err = readTable(ctx, w.cached, "select name, current_timestamp from region")
	case n < 70: // never has the same argument twice
		_, err = readTable(ctx, w.cached, "select count(*) from product where price < cast($1 as float)", 100*rand.Float64())
	case n < 400:
		_, err = readTable(ctx, w.cached, "select category, price from product where id = $1", 1+rand.N(1+rand.N(30)))
	default:
		_, err = reports[n%len(reports)].run(ctx, w.cached)
	}
	return err
}
