package parser

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestStateUses(t *testing.T) {
	named := func(op StateOp, name string) []StateUse { return []StateUse{{Op: op, Name: name}} }
	argument := func(op StateOp, n int) []StateUse { return []StateUse{{Op: op, Argument: n}} }
	computed := func(op StateOp) []StateUse { return []StateUse{{Op: op}} }
	for _, c := range []struct {
		dialect Dialect
		text    string
		want    []StateUse
	}{
		{Postgres, "set app.org = 1", named(SetsSetting, "app.org")},
		{Postgres, "SET SESSION App.Org TO 1", named(SetsSetting, "app.org")},
		{Postgres, `set "app.org" = 1`, named(SetsSetting, "app.org")},
		{Postgres, `set "a" . b.c = 1`, named(SetsSetting, "a.b.c")},
		{Postgres, "set session.id = 1", named(SetsSetting, "session.id")},
		{Postgres, "set local.id = 1", named(SetsSetting, "local.id")},
		{Postgres, "set local app.org = 1", named(SetsLocally, "app.org")},
		{Postgres, "set search_path = a", named(SetsSetting, "search_path")},
		{Postgres, "set seq_page_cost=-1", named(SetsSetting, "seq_page_cost")},
		{Postgres, "set local time zone 'UTC'", named(SetsLocally, "timezone")},
		{Postgres, "set local session authorization a", named(SetsLocally, "session_authorization")},
		{Postgres, "set local role.id = 1", named(SetsLocally, "role.id")},
		{Postgres, "set local xml option content", computed(SetsLocally)},
		{Postgres, "reset role", named(SetsSetting, "role")},
		{Postgres, "reset all", nil},
		{Postgres, "set session characteristics as transaction read only", nil},
		{Postgres, "begin read only, isolation level repeatable read", named(SetsIsolation, "repeatable")},
		{Postgres, "set transaction isolation level read committed", named(SetsIsolation, "committed")},
		{MySQL, "set session.sql_mode = ''", nil},

		{Postgres, "select pg_catalog.set_config('app.org', 'a', false)", named(SetsSetting, "app.org")},
		{Postgres, "select set_config('app.org'::text, 'a', $1)", named(SetsSetting, "app.org")},
		{Postgres, "select set_config($2, $1, false)", argument(SetsSetting, 2)},
		{Postgres, "select set_config('app.org', 'a', true)", named(SetsLocally, "app.org")},
		{Postgres, "select set_config('app.' || 'org', 'a', false)", computed(SetsSetting)},
		{Postgres, "select set_config('app.'\n'org', 'a', false)", named(SetsSetting, "app.org")},
		{Postgres, "select set_config(name, 'a', false) from t", computed(SetsSetting)},

		{Postgres, "select current_setting('app.org'), current_setting('app.org', true)", named(ReadsSetting, "app.org")},
		{Postgres, "select current_setting($$app.org$$)", named(ReadsSetting, "app.org")},
		{Postgres, "select current_setting($1::text)", argument(ReadsSetting, 1)},
		{Postgres, `select current_setting(E'app.\x6frg')`, named(ReadsSetting, "app.org")},
		{Postgres, "select 'current_setting(''a.b'')'", nil},

		{Postgres, "select pg_try_advisory_lock_shared(1, 2)", computed(TakesLock)},
		{Postgres, "select pg_advisory_xact_lock(1)", nil},
		{Postgres, "select pg_advisory_unlock_all()", computed(ReleasesLock)},
		{MySQL, "select GET_LOCK('Migrate', 10)", named(TakesLock, "Migrate")},
		{MySQL, "select ?, get_lock(?, ?)", argument(TakesLock, 2)},
		{MySQL, "select ?; select get_lock(?, 1)", computed(TakesLock)},
		{MySQL, "set @a = ?, @b = get_lock(?, 1)", argument(TakesLock, 2)},
		{MySQL, "do release_lock('a')", named(ReleasesLock, "a")},
		{MySQL, `select get_lock('a\tb', 1)`, named(TakesLock, "a\tb")},
		{MySQL, `select get_lock('it''s', 1)`, named(TakesLock, "it's")},
	} {
		syntax := Syntax{Dialect: c.dialect, BackslashEscapes: c.dialect == MySQL}
		if got := Parse(c.text, syntax).State; !slices.Equal(got, c.want) {
			t.Errorf("%s: got %+v, want %+v", c.text, got, c.want)
		}
	}
}

// In a function's body, $1 is the function's argument and not the call's.
func TestStateNamedByAFunctionsArgument(t *testing.T) {
	got := ParseBody("select set_config($1, 'a', false)", Syntax{Dialect: Postgres}).State
	if want := []StateUse{{Op: SetsSetting}}; !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestStateBeyondTheLimitCountsAsComputed(t *testing.T) {
	var text strings.Builder
	for i := range 2 * maxState {
		fmt.Fprintf(&text, "set app.s%d = 1;", i)
	}
	got := Parse(text.String(), Syntax{Dialect: Postgres}).State
	if len(got) != maxState+1 || got[maxState] != (StateUse{Op: SetsSetting}) {
		t.Errorf("got %d uses: %+v", len(got), got)
	}
}
