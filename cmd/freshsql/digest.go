package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"hash/maphash"
	"math"
	"slices"
	"time"
)

// A digest stands for a result of any size.
type digest struct {
	rows int
	// Only ordered depends on the order of the rows.
	unordered, ordered uint64
	took               time.Duration
}

func (d digest) compare(other digest) string {
	switch {
	case d.rows != other.rows || d.unordered != other.unordered:
		return "no"
	case d.ordered != other.ordered:
		return "reordered"
	}
	return "yes"
}

type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

var rowSeed = maphash.MakeSeed()

func fetch(ctx context.Context, db querier, query string, timeout time.Duration) (d digest, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	defer func() {
		if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
			err = fmt.Errorf("no result within --timeout %v", timeout)
		}
	}()
	began := time.Now()
	rows, err := db.QueryContext(ctx, query)
	if err != nil {
		return d, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return d, err
	}
	var hash maphash.Hash
	hash.SetSeed(rowSeed)
	cells := slices.Repeat([]any{hashingCell{&hash}}, len(columns))
	for ; rows.Next(); d.rows++ {
		hash.Reset()
		if err := rows.Scan(cells...); err != nil {
			return d, err
		}
		d.unordered, d.ordered = d.unordered+hash.Sum64(), d.ordered*31+hash.Sum64()
	}
	d.took = time.Since(began)
	return d, rows.Err()
}

// A hashingCell is quick for the usual types, since its time counts as the query's.
type hashingCell struct{ hash *maphash.Hash }

var _ sql.Scanner = hashingCell{}

func (c hashingCell) Scan(value any) error {
	switch v := value.(type) {
	case []byte:
		maphash.WriteComparable(c.hash, maphash.Bytes(rowSeed, v))
	case time.Time:
		_, offset := v.Zone()
		maphash.WriteComparable(c.hash, [...]int64{v.Unix(), int64(v.Nanosecond()), int64(offset)})
	case float64:
		maphash.WriteComparable(c.hash, math.Float64bits(v)) // NaN would hash at random
	case nil, bool, int64, string:
		maphash.WriteComparable(c.hash, value)
	default:
		fmt.Fprintf(c.hash, "%T %v,", v, v)
	}
	return nil
}
