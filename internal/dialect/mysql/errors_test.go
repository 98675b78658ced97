package mysql

import (
	"errors"
	"testing"
)

func TestErrorsAreKnownByTheirOwnNumber(t *testing.T) {
	for text, want := range map[string]bool{
		"Error 1305 (42000): SAVEPOINT freshsql_probe does not exist": true,
		"traced: Error 1305: SAVEPOINT freshsql_probe does not exist": true,
		"Error 1146 (42S02): Table 'shop.1305' doesn't exist":         false,
		"read tcp 10.0.0.1:41305: i/o timeout":                        false,
	} {
		if isError(errors.New(text), doesNotExist) != want {
			t.Errorf("%q: want %v", text, want)
		}
	}
}
