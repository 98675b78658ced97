package dialect

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"regexp"
)

// ErrBusy means that a writer has the database locked for now.
var ErrBusy = errors.New("the database is locked")

// ErrAborted means that the open transaction can no longer commit.
var ErrAborted = errors.New("the transaction is aborted")

type stateError interface {
	error
	SQLState() string
}

// SQLState returns the code of an error that a PostgreSQL server sent, or "".
func SQLState(err error) string {
	if server, ok := errors.AsType[stateError](err); ok {
		return server.SQLState()
	}
	return ""
}

// Forbidden reports whether a PostgreSQL server refused a statement for lack of a right.
func Forbidden(err error) bool { return SQLState(err) == "42501" }

// Many drivers flatten the cause of a lost connection into text.
var lostConnection = regexp.MustCompile(
	`(?i)(invalid|bad|lost|closed network) connection|conn(ection)? (was )?(reset|closed|lost)|broken pipe|i/o timeout|timed out|deadline exceeded|unexpected EOF`)

// Interrupted reports whether err means that the server's answer never came,
// so that the statement may yet take effect.
func Interrupted(err error) bool {
	if err == nil || SQLState(err) != "" {
		return false
	}
	for _, cause := range []error{context.Canceled, context.DeadlineExceeded, io.EOF, io.ErrUnexpectedEOF, driver.ErrBadConn} {
		if errors.Is(err, cause) {
			return true
		}
	}
	_, network := errors.AsType[net.Error](err)
	return network || lostConnection.MatchString(err.Error())
}
