package freshsql

import (
	"cmp"
	"database/sql/driver"
	"io"
	"reflect"

	"github.com/freshsql/freshsql/internal/codec"
)

// maxReadAhead is more than a connection's buffers hold. Past that the bare driver
// too leaves the server waiting for the caller, with its locks.
const maxReadAhead = 16 << 20

// A readAhead is the rows of a statement that the cache has put in a transaction. They
// are read at once and the transaction is committed, since a slow caller would hold its locks.
type readAhead struct {
	codec.Description
	ahead [][]driver.Value
	// live is what the driver has yet to give, or nil. commit follows its last row.
	live   driver.Rows
	commit func() error
	// isLocal tells an error that has left the statement running on the server.
	isLocal func(error) bool
	// err is reported once, after the rows. undecodable is only for a caller who reads that far.
	err, undecodable error
}

// fill reads rows through next, for as long as that gives any.
func (r *readAhead) fill(next func([]driver.Value) (ok bool)) {
	const valueSize = 40
	row := make([]driver.Value, len(r.Columns()))
	for size := 0; size < maxReadAhead && next(row); size += valueSize * (1 + len(row)) {
		r.ahead = append(r.ahead, cloneRow(row))
		for _, value := range row {
			if v := reflect.ValueOf(value); v.Kind() == reflect.String || v.Kind() == reflect.Slice {
				size += v.Len()
			}
		}
	}
}

func (r *readAhead) nextLive(dest []driver.Value) bool {
	return r.live != nil && r.goesOn(r.live.Next(dest))
}

// goesOn is given the error of a step through the live rows, and ends them unless it is nil.
func (r *readAhead) goesOn(err error) bool {
	switch {
	case err == nil:
		return true
	case isEnd(err):
		err = nil
	case r.isLocal(err):
		r.undecodable, err = err, nil
	}
	live := r.live
	r.live = nil
	if r.err = cmp.Or(err, live.Close()); r.err == nil {
		r.err = r.commit()
	}
	return false
}

func (r *readAhead) takeRow() []driver.Value {
	row := r.ahead[0]
	r.ahead[0], r.ahead = nil, r.ahead[1:]
	return row
}

func (r *readAhead) takeError() (err error) {
	err, r.err = r.err, nil
	return err
}

// end returns what follows the last row.
func (r *readAhead) end() error {
	if r.undecodable != nil {
		return r.undecodable
	}
	return cmp.Or(r.takeError(), io.EOF)
}

func (r *readAhead) Next(dest []driver.Value) error {
	if len(r.ahead) > 0 {
		copy(dest, r.takeRow())
	} else if !r.nextLive(dest) {
		return r.end()
	}
	return nil
}

func (r *readAhead) Close() error {
	if r.ahead = nil; r.live != nil {
		r.goesOn(io.EOF)
	}
	return r.takeError()
}
