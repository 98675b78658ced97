package sqlite_test

import (
	"testing"

	"github.com/freshsql/freshsql/internal/dialect/internal/dialecttest"
)

func TestSQLiteTriggersOutrunRaiseIgnore(t *testing.T) {
	dialecttest.EachWithTriggers(t, func(s *dialecttest.Client) {
		s.Exec("create trigger stop after update on t begin select raise(ignore); end")
		s.Moves("t", "update t set v = 1")
	}, "sqlite")
}
