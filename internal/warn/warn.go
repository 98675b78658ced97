// Package warn logs what a user should hear of once, and not on every query.
package warn

import (
	"log/slog"
	"sync"
)

// A Log is one cache's. It is safe for concurrent use.
type Log struct {
	*slog.Logger
	warned sync.Map
}

// Once logs a warning about a subject, the first time only.
func (l *Log) Once(subject, message string, attributes ...any) {
	if _, repeated := l.warned.LoadOrStore(subject, true); !repeated {
		l.Warn("freshsql: "+message, attributes...)
	}
}
