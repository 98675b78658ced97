package freshsql

import (
	"context"
	"database/sql/driver"

	"github.com/freshsql/freshsql/internal/session"
)

// unconverted stands for an argument that only a prepared statement can judge.
type unconverted struct{}

func isUnconverted(arg driver.NamedValue) bool { return arg.Value == unconverted{} }

func (c *conn) CheckNamedValue(arg *driver.NamedValue) error {
	err := c.check(c.checker, arg)
	if !c.prepares || removes(err) {
		return err
	}
	if session.Skips(err) {
		arg.Value, err = driver.DefaultParameterConverter.ConvertValue(arg.Value)
	}
	if err != nil {
		arg.Value = unconverted{}
	}
	return nil
}

func (s *stmt) CheckNamedValue(arg *driver.NamedValue) error { return s.conn.check(s.checker, arg) }

func (c *conn) check(checker driver.NamedValueChecker, arg *driver.NamedValue) error {
	if checker == nil {
		return driver.ErrSkip
	}
	err := checker.CheckNamedValue(arg)
	c.optioned = c.optioned || removes(err)
	return err
}

func removes(err error) bool { return err == driver.ErrRemoveArgument } //nolint:errorlint // as database/sql compares

// heedOptions bypasses the cache for a query whose options the key cannot hold.
func (c *conn) heedOptions(ctx context.Context) context.Context {
	if !c.optioned {
		return ctx
	}
	c.optioned = false
	return Bypass(ctx)
}
